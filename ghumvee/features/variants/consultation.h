// ghumvee's side of broker/consultation.h.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/task_state.h"
#include "ghumvee/core/lockstep/judge.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/core/tasks/task.h"
#include "ghumvee/core/tasks/world.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "policies/rules/matcher.h"

namespace tandem::variants {

using tasks::Task;
using tasks::Twin;
using tasks::World;

std::unique_ptr<tasks::Feature> consultations(tasks::World& world);

// ghumvee holds the file, so it takes no number from the program and outlasts a change of leader.
struct PrivateFile {
  std::shared_ptr<const UniqueFd> file;
  bool closes_on_exec = false;
  // Nothing can be lent to a leader, so it keeps a descriptor for what it may want to map.
  int in_leader = -1;
};
using PrivateFiles = std::map<uint64_t, PrivateFile>;  // By the number that the replica knows.

// Of one task in one follower.
struct Reconciliation {
  explicit Reconciliation(const rules::RuleSet& rules) : matcher(rules, rules::Role::Voter) {}

  rules::Matcher matcher;
  std::optional<rules::Matcher> before;  // To go back to, if the leader's call starts over.
  // The leader's call as the stream has it, when a rule has let it pass. If it is a lockstep call,
  // the real one must be the same.
  std::optional<rules::Call> approved;
};

// Attached to each process.
using PrivateFilesOfAll = tasks::PerReplica<PrivateFiles>;
// Attached to each task.
using Reconciliations = tasks::PerReplica<std::optional<Reconciliation>>;

// A twin that has asked, and its call as ghumvee itself has read it.
struct Asker {
  Asker(World& run, Task& caller, Twin& asking);

  [[nodiscard]] const broker::Row& row() const { return *call->row; }
  [[nodiscard]] uint64_t arg(size_t position) const { return call->compared.at(position); }
  [[nodiscard]] const rules::RuleSet& rules() const { return world.options.variants.rules; }
  [[nodiscard]] PrivateFiles& files() const {
    return task.process.attached.of<PrivateFilesOfAll>().at(twin.replica.index);
  }
  [[nodiscard]] lockstep::Judge judge() const { return {world, task, twin, *call}; }
  [[nodiscard]] bool is_judged_by_paths() const {
    return world.options.policy.asks_for_paths(row());
  }
  // A path argument without its NUL, or null.
  [[nodiscard]] std::optional<std::string> text(size_t position) const;

  // Stages the outputs that a call with this result has, from the capture's own buffers.
  int64_t deliver(int64_t result);

  World& world;
  Task& task;
  Twin& twin;
  broker::TaskState state;
  broker::Arguments staged;  // In IP-MON's scratch memory.
  lockstep::Captured call;
};

// Its loader's work, its plain memory, and its private files. Null for any other call.
std::optional<int64_t> run_if_own(Asker& asker);

// For a call that a rule may `run`.
int64_t run_locally(Asker& asker);

// For a call that no rule covers. Null if there is no overlay, or the call is none for it.
std::optional<int64_t> run_in_overlay(Asker& asker);

// Fills in the ruling, or gives what the follower's call returns.
std::optional<int64_t> reconcile(Asker& asker, broker::Consultation& consultation);

// Empty if no file is mapped there.
std::string file_at(const space::Twin& twin, uint64_t address);
std::set<std::string> files_in(const space::Twin& twin);

// The file that holds the instruction, and the first other one on the stack.
std::vector<std::string> callers_of(const space::Twin& twin, const broker::Frame& frame);

}  // namespace tandem::variants
