// What ghumvee keeps for a replica that may be unlike its leader.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "ghumvee/core/tasks/task.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "policies/rules/matcher.h"

namespace tandem::variants {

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

}  // namespace tandem::variants
