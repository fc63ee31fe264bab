// A call at which all of a task's twins have stopped.
#pragma once

#include <cstring>
#include <optional>

#include "broker/questions.h"
#include "ghumvee/core/lockstep/captured.h"
#include "ghumvee/core/space/shared_file.h"
#include "ghumvee/core/tasks/world.h"

namespace tandem::lockstep {

using broker::Act;
using broker::Arguments;
using broker::Role;
using broker::Trait;
using loop::Co;
using tasks::PerReplica;
using tasks::Process;
using tasks::Task;
using tasks::Twin;
using tasks::World;

// What every replica's call returns, as a portable address if it is one. Null if the handler has
// sent the twins elsewhere.
using Outcome = std::optional<int64_t>;

struct AgreedCall {
  AgreedCall(World& run, Task& caller);

  [[nodiscard]] broker::Capture& capture_of(const Twin& twin) const {
    return **captures.at(twin.replica.index);
  }
  [[nodiscard]] const broker::Capture& agreed() const { return **captures.at(agreed_by); }
  [[nodiscard]] const broker::Row& row() const { return *agreed().row; }
  // With portable addresses.
  [[nodiscard]] uint64_t arg(size_t position) const { return agreed().compared.at(position); }
  [[nodiscard]] uint64_t arg(Role role) const { return row().word(role, agreed().compared); }
  [[nodiscard]] bool does(Act act) const { return row().act == act; }

  template <typename T>
  [[nodiscard]] std::optional<T> input(size_t position) const {
    return input_of<T>(agreed(), position);
  }

  World& world;
  Task& task;
  Process& process;
  uint64_t number;
  uint32_t agreed_by;  // The leader, as the call began.
  PerReplica<std::optional<Captured>> captures;
  PerReplica<std::optional<int64_t>> own_results;  // Where a twin does not get the common one.
  bool runs_on_resume = false;  // Its result is certain, so the twins need not stop after it.
};

// As the twin passed them, which is to say pointing into IP-MON's scratch memory.
inline Arguments own_arguments(Twin& twin) { return tracee::arguments_in(twin.tracee.registers()); }

UniqueFd copy_leader_fd(const World& world, Task& task, uint64_t fd);

// Waits for the condition, and gives the result that makes the twins repeat their call. ghumvee
// hears of no signal while the leader is stopped, so they soon do that anyway. The caller must poke
// the task from time to time.
Co<Outcome> start_over(Task& task, std::function<bool()> condition);

// ghumvee asks the kernel, since a replica can falsify what IP-MON has found.
broker::FdKinds kinds_of(const Task& task, const broker::Capture& call);

}  // namespace tandem::lockstep
