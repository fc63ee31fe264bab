// A call at which all of a task's twins have stopped.
#pragma once

#include <cstring>
#include <optional>

#include "broker/questions.h"
#include "ghumvee/core/lockstep/captured.h"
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

// The structure that an argument points to, with portable addresses. A short one is padded.
template <typename T>
std::optional<T> input_of(const broker::Capture& call, size_t position) {
  const broker::Input* bytes = call.input_of(position);
  if (bytes == nullptr || bytes->faulted) return std::nullopt;
  T value{};
  std::memcpy(&value, bytes->data, std::min<size_t>(sizeof value, bytes->size));
  return value;
}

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
};

// As the twin passed them, which is to say pointing into IP-MON's scratch memory.
inline Arguments own_arguments(Twin& twin) { return tracee::arguments_in(twin.tracee.registers()); }

// One of the leader's descriptors, lent to the followers for one call.
class Loan {
 public:
  // With a negative `leader_fd`, `file` is ghumvee's own, and only followers get it.
  Loan(Task& task, int file, int leader_fd);
  [[nodiscard]] uint64_t fd_in(const Twin& twin) const { return fds_.at(twin.replica.index); }
  void end() const;

 private:
  Task& task_;
  PerReplica<uint64_t> fds_{};
};

UniqueFd copy_leader_fd(const Task& task, uint64_t fd);

// ghumvee asks the kernel, since a replica can falsify what IP-MON has found.
broker::FdKinds kinds_of(const Task& task, const broker::Capture& call);

}  // namespace tandem::lockstep
