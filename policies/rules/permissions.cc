// What a rule may do with a call. The reader refuses all else, so a loaded rule is a safe one.
#include <algorithm>

#include "broker/questions.h"
#include "broker/results.h"
#include "policies/rules/rule_reader.h"

namespace tandem::rules {
namespace {

using broker::Act;
using broker::Class;
using broker::Row;
using broker::Runs;
using broker::Trait;

bool never_returns(const Row& row) { return ends_task(row) || row.act == Act::ReturnFromSignal; }

bool starts_task_or_program(const Row& row) {
  return row.act == Act::Clone || row.act == Act::Exec;
}

// It changes nothing outside the follower, and nothing in it that a monitor relies on.
bool can_run_unchecked(const Row& row) {
  return only_looks(row) || row.call_class == Class::Open || row.act == Act::Sleep ||
         row.act == Act::Yield ||
         (row.call_class == Class::Advice && row.act == Act::AdviseOnMemory);
}

bool stays_in_process(const Row& row) {
  return row.call_class == Class::Memory || row.call_class == Class::Wait ||
         row.is(Trait::WithinProcess) || row.is(Trait::ThreadState) || row.is(Trait::Setting);
}

bool loosens_room_for_output(const Pattern& pattern, const Row& row) {
  return std::ranges::any_of(row.args, [&pattern](const broker::Arg& arg) {
    using enum broker::Kind;
    const bool is_output = arg.kind == Out || arg.kind == OutVector || arg.kind == OutMessage ||
                           arg.kind == EpollEvents || arg.kind == PollFds || arg.kind == FdSet;
    return is_output && arg.count_arg != broker::kNoArg &&
           (pattern.loose >> arg.count_arg & 1U) != 0;
  });
}

std::string_view objection_to_running(const Row& row, Role role) {
  if (can_run_unchecked(row) || (role == Role::Observer && stays_in_process(row))) return "";
  if (role == Role::Voter && is_sensitive(row.call_class)) {
    return "is sensitive, so a voting replica may not run it unchecked";
  }
  return "could have an effect outside the follower, so only the leader runs it";
}

std::string_view objection_to_reply(const Step& step, const Row& row, Role role) {
  switch (step.reply) {
    case Reply::Run: return objection_to_running(row, role);
    case Reply::Report:
      if (role == Role::Voter) return "cannot be a voting replica's report";
      [[fallthrough]];
    case Reply::Discard: return holds_its_bytes(row) ? "" : "writes no bytes of its own";
    case Reply::Kept:
      return row.runs == Runs::Leader || row.runs == Runs::Never
                 ? ""
                 : "changes the process, so another call's result cannot stand for it";
    default:
      if (never_returns(row)) return "never returns, so it cannot be given a result";
      return (starts_task_or_program(row) || row.act == Act::Map || row.act == Act::Remap) &&
                     !broker::is_error(step.constant)
                 ? "cannot seem to succeed without running; answer it with an errno"
                 : "";
  }
}

}  // namespace

std::string objection(const Step& step, const Pattern& pattern, const Row& row, Role role) {
  if (loosens_room_for_output(pattern, row)) {
    return "cannot differ in the size of an output: the leader's might not fit";
  }
  if (step.side == Side::Follower) return std::string(objection_to_reply(step, row, role));
  if (step.side == Side::Both && pattern.loose == 0) return "";
  if (step.side == Side::Leader && (never_returns(row) || starts_task_or_program(row))) {
    return "starts or ends a task, a program or a handler, so no follower can leave it out";
  }
  return role == Role::Voter && is_sensitive(row.call_class)
             ? "is sensitive, so every voting replica must check all of it before the leader runs "
               "it"
             : "";
}

std::string objection_to_coalescing(const Pattern& pattern, const Row& row) {
  if (pattern.loose != 0) return "cannot have a ~ here: every byte is compared";
  return streams_its_bytes(row) ? ""
                                : "cannot be coalesced: only write, writev, sendto and sendmsg can";
}

}  // namespace tandem::rules
