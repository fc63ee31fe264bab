#include "policies/rules/permissions.h"

#include <sys/syscall.h>

#include <algorithm>
#include <initializer_list>

#include "broker/results.h"

namespace tandem::rules {
namespace {

using broker::Class;
using broker::Row;
using broker::Runs;

bool is_one_of(const Row& row, std::initializer_list<uint32_t> numbers) {
  return std::ranges::find(numbers, row.number) != numbers.end();
}

bool never_returns(const Row& row) {
  return is_one_of(row, {SYS_exit, SYS_exit_group, SYS_rt_sigreturn});
}

bool starts_task_or_program(const Row& row) {
  return is_one_of(row, {SYS_clone, SYS_clone3, SYS_fork, SYS_vfork, SYS_execve, SYS_execveat});
}

bool holds_its_bytes(const Row& row) {
  return is_one_of(row, {SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_sendto,
                         SYS_sendmsg});
}

// It changes nothing outside the follower, and nothing in it that a monitor relies on.
bool is_harmless(const Row& row) {
  switch (row.call_class) {
    case Class::Time:
    case Class::Info:
    case Class::Random:
    case Class::Open: return true;
    case Class::Lookup: return !is_one_of(row, {SYS_lseek, SYS_getdents, SYS_getdents64});
    case Class::Wait: return is_one_of(row, {SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield});
    case Class::Advice: return row.number == SYS_madvise;
    default: return false;
  }
}

// It changes nothing outside the calling process.
bool stays_in_process(const Row& row) {
  return row.call_class == Class::Memory || row.call_class == Class::Wait ||
         is_one_of(row, {SYS_rt_sigaction,    SYS_rt_sigprocmask,  SYS_sigaltstack,
                         SYS_rt_sigreturn,    SYS_rt_sigtimedwait, SYS_rt_sigpending,
                         SYS_arch_prctl,      SYS_prctl,           SYS_personality,
                         SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
                         SYS_setrlimit,       SYS_prlimit64,       SYS_pipe,
                         SYS_pipe2,           SYS_eventfd2,        SYS_memfd_create,
                         SYS_membarrier,      SYS_clone,           SYS_clone3,
                         SYS_execve});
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
  if (is_harmless(row) || (role == Role::Observer && stays_in_process(row))) return "";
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
      return (starts_task_or_program(row) || is_one_of(row, {SYS_mmap, SYS_mremap})) &&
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
  return is_one_of(row, {SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg})
             ? ""
             : "cannot be coalesced: only write, writev, sendto and sendmsg can";
}

}  // namespace tandem::rules
