// The build's side: where each of its calls gets its answer from.
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/codec.h"
#include "ghumvee/core/tasks/signal_actions.h"
#include "ghumvee/features/replay/unlike_follower.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::replay {
namespace {

using broker::Class;
using recording::without_addresses;

bool has_same_descriptors(const rules::Call& left, const rules::Call& right) {
  for (const size_t position : left.row->positions_of(broker::Kind::Fd)) {
    if (left.arguments.at(position) != right.arguments.at(position)) return false;
  }
  return left.row == right.row;
}

// Sizes of buffers, timeouts and futex values depend on the build, and reach nobody.
bool is_alike(const rules::Call& left, const rules::Call& right) {
  if (!has_same_descriptors(left, right)) return false;
  const Class call_class = left.row->call_class;
  if (call_class == Class::Memory) return left.arguments[5] == right.arguments[5];
  return call_class == Class::Read || call_class == Class::Poll || call_class == Class::Wait ||
         call_class == Class::Accept || left.row->act == Act::Clone || left.equals(right) ||
         without_addresses(left).equals(without_addresses(right));
}

// The signal that a call sends to the caller's own process, or 0.
int signal_to_itself(const rules::Call& call, int32_t pid, int32_t tid) {
  const broker::Row& row = *call.row;
  const auto target = static_cast<int32_t>(call.arguments[0]);
  const bool is_own = row.act == Act::SendSignal && row.args[0].kind == broker::Kind::Pid &&
                      (target == pid || target == tid);
  return is_own ? static_cast<int>(call.arguments[row.args[1].kind == broker::Kind::Pid ? 2 : 1])
                : 0;
}

// Of the uses of a futex, only a wait does.
bool waits_for_another_thread(const rules::Call& call) {
  return call.row->call_class == Class::Wait &&
         (call.row->args[0].kind != broker::Kind::Word || call.row->act == Act::AwaitWord);
}

// The files and functions of the innermost frames.
std::vector<std::string> callers_in(const std::vector<report::Frame>& frames) {
  constexpr size_t kFrames = 6;
  std::vector<std::string> names;
  for (const report::Frame& frame : std::span(frames).first(std::min(kFrames, frames.size())))
    names.insert(names.end(), {frame.function, frame.file});
  std::erase(names, "");
  return names;
}

}  // namespace

bool UnlikeFollower::advance(Urge urge) {
  const Clock::time_point deadline = Clock::now() + patience();
  Step step = is_in_step_ || is_skipped_ ? Step::Stays : Step::GoesOn;
  while (step == Step::GoesOn) {
    thread().run(deadline - Clock::now());
    step = on_halt(urge);
    if (step == Step::GoesOn && Clock::now() > deadline) {
      tell(Finding::Kind::Hang, "waits for something that the recording does not hold");
      step = Step::IsLost;
    }
  }
  // A thread that only waits for the recording may be in the middle of a report.
  if (urge == Urge::Insists || is_in_step_) pass_on_report();
  return step != Step::IsLost;
}

UnlikeFollower::Step UnlikeFollower::on_halt(Urge& urge) {
  if (thread().halt() == Halt::Signal) return on_signal();
  if (thread().halt() != Halt::Call) {
    const bool hangs = thread().halt() == Halt::Hang;
    tell(hangs ? Finding::Kind::Hang : Finding::Kind::Crash,
         hangs ? "has made no call for too long" : "was killed");
    return Step::IsLost;
  }
  rules::Call call = rules::Call::of(*thread().capture());
  if (shared_->own.serve(thread(), call, shared_->pid, tid_) || answer_from_unused(call))
    return Step::GoesOn;
  if (expected_ && expected_->importance == Importance::Effect &&
      importance_here(call) == Importance::Effect)
    return on_effect(call);
  if (expected_ && is_alike(call, expected_->call)) {
    if (expected_->importance != Importance::Question) unused_.clear();
    is_in_step_ = true;
    return Step::Stays;
  }
  if (urge == Urge::Waits) return Step::Stays;
  if (importance_here(call) == Importance::Effect) {
    // Only a rule that applies always can take it before the recording has come to an effect.
    const bool is_early = expected_ || urge == Urge::Once;
    return is_early && !matcher_.must_see(*call.row) ? Step::Stays : on_effect(call);
  }
  if (urge == Urge::Once) urge = Urge::Waits;
  if (urge == Urge::Insists && waits_for_another_thread(call)) {
    for (UnlikeFollower* other : shared_->threads) {
      if (other != this && !other->advance(Urge::Once)) return Step::IsLost;
    }
  }
  improvise(call);
  return Step::GoesOn;
}

UnlikeFollower::Step UnlikeFollower::on_signal() {
  const siginfo_t info = thread().tracee().signal_info();
  const auto sent = sent_signals_.extract(info.si_signo);
  if (sent) thread().tracee().set_signal_info(sent.mapped());
  if ((sent || tasks::is_fault(info)) && thread().catches(info.si_signo)) {
    thread().accept_signal(info.si_signo);
  } else if (tasks::is_fault(info)) {
    tell(Finding::Kind::Crash, thread().account().happened);
    return Step::IsLost;
  } else {
    thread().drop_signal();
  }
  return Step::GoesOn;
}

UnlikeFollower::Step UnlikeFollower::on_effect(rules::Call& call) {
  const bool is_due = expected_ && expected_->importance == Importance::Effect;
  const bool agrees = is_due && is_alike(call, expected_->call);
  const auto step_in = [this] {
    unused_.clear();
    is_in_step_ = true;
    return Step::Stays;
  };
  if (!agrees || matcher_.must_see(*call.row)) {
    if (const std::optional<Step> step = ask_rules(call)) return is_in_step_ ? step_in() : *step;
  }
  if (agrees) return step_in();

  if (const int signal = signal_to_itself(call, shared_->pid, tid_);
      signal != 0 && !thread().catches(signal)) {
    tell(Finding::Kind::Crash, "raised " + report::signal_name(signal));
    return Step::IsLost;
  }
  if (!is_due) return Step::Stays;
  if (call.row->call_class == Class::Close) {
    improvise(call);
  } else if (has_same_descriptors(call, expected_->call)) {
    tell_difference(Finding::Kind::Difference);
    return step_in();
  } else if (call.row->act == Act::OpenFile) {
    tell_difference(Finding::Kind::Difference);
    shared_->own.open_scratch(thread(), false);
  } else if (call.row->act == Act::ExitProcess) {
    tell(Finding::Kind::Parting, fmt::format("exits with status {}", call.arguments[0] & 0xffU));
    return Step::IsLost;
  } else if (const std::string* extra = rules::written_by(call)) {
    // A line more or less in a log changes no later input.
    tell_difference(Finding::Kind::Difference);
    thread().answer(std::ssize(*extra));
  } else if (expected_->call.row->call_class == Class::Write) {
    tell_difference(Finding::Kind::Difference);
    is_skipped_ = true;
    return Step::Stays;
  } else {
    tell_difference(Finding::Kind::Parting);
    return Step::IsLost;
  }
  return Step::GoesOn;
}

std::optional<UnlikeFollower::Step> UnlikeFollower::ask_rules(rules::Call& call) {
  // Where the recording has no effect due, this stands for a call that no rule takes.
  rules::Call recorded = expected_ && expected_->importance == Importance::Effect
                             ? expected_->call
                             : rules::Call{&broker::unknown_row()};
  if (is_alike(call, recorded)) recorded = call;
  call.path_of = recorded.path_of = [this](int fd) {
    const auto found = shared_->paths.find(fd);
    return found == shared_->paths.end() ? std::string() : found->second;
  };
  call.libraries = [this] { return callers_in(thread().frames()); };
  const rules::Verdict verdict = matcher_.next(&recorded, call);
  // Where the leader has written there too, it is the program's own message.
  if (verdict.action == rules::Action::Report && has_same_descriptors(call, recorded))
    return std::nullopt;
  if (verdict.used != nullptr) shared_->build.count_rule(verdict.used->name);
  switch (verdict.action) {
    case rules::Action::Agree: is_in_step_ = true; return Step::Stays;
    case rules::Action::Skip: is_skipped_ = true; return Step::Stays;
    case rules::Action::Report: shared_->own.report(thread(), call); break;
    case rules::Action::Run: shared_->own.run(thread(), call); break;
    case rules::Action::Answer: give(call, verdict.result); break;
    default: return std::nullopt;
  }
  return Step::GoesOn;
}

bool UnlikeFollower::answer_from_unused(const rules::Call& call) {
  const auto found = std::ranges::find_if(
      unused_, [&](const Exchange& exchange) { return is_alike(call, exchange.call); });
  if (found == unused_.end()) return false;
  give(*found);
  // A descriptor's number is used again, so what came before a lookup must not answer later ones.
  unused_.erase(found->importance == Importance::Question ? found : unused_.begin(),
                std::next(found));
  return true;
}

void UnlikeFollower::improvise(const rules::Call& call) {
  if (const std::optional<rules::Result> time = shared_->time.answer(call))
    return give(call, *time);
  const auto latest = shared_->latest_answers.find({call.row, call.arguments});
  if (latest != shared_->latest_answers.end()) return give(latest->second);
  shared_->own.run(thread(), call);
}

void UnlikeFollower::give(const rules::Call& call, const rules::Result& result) {
  give({.call = call, .result = result.value, .outputs = broker::result_payload(result.outputs)});
}

void UnlikeFollower::give(const Exchange& exchange) {
  const broker::Capture& own = *thread().captured();
  int64_t result = exchange.result;
  if (result >= 0 && own.row->act == Act::Map) {
    Arguments arguments = thread().arguments();
    arguments[3] |= exchange.file ? 0 : MAP_ANONYMOUS;
    return thread().answer(exchange.file ? thread().map_file(*exchange.file, arguments)
                                         : thread().call(SYS_mmap, arguments));
  }
  if (!thread().take_outputs(exchange.outputs) && own.row->call_class == Class::Read) {
    tell(Finding::Kind::Difference,
         fmt::format("has less room in its {} than the {} recorded bytes", own.row->name, result));
    result = own.outputs.size() == 0 ? 0 : std::min<int64_t>(result, own.outputs[0].filled);
  }
  if (result == 0) note_epoll_cookie(exchange.entered);
  if (result == 0 && own.row->act == Act::ChangeFolder)
    thread().call(SYS_chdir, thread().arguments());
  const std::string* recorded = rules::written_by(exchange.call);
  if (recorded != nullptr && own.input_of(1) != nullptr) {
    const int64_t size = own.input_of(1)->size;
    result = result == std::ssize(*recorded) ? size : std::min(result, size);
  }
  thread().answer(thread().deliver_outputs(result));
}

}  // namespace tandem::replay
