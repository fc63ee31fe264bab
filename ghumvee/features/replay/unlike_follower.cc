// The recording's side. What is done about the build's own calls is in unlike_steps.cc.
#include "ghumvee/features/replay/unlike_follower.h"

#include "broker/codec.h"
#include "broker/results.h"
#include "ghumvee/formats/recording/call_text.h"

namespace tandem::replay {
namespace {

using broker::Class;

// Valgrind takes this long to start on a busy machine.
constexpr std::chrono::seconds kUnlikePatience{60};
constexpr size_t kMostUnused = 1024;
constexpr size_t kMostLatestAnswers = 256;

}  // namespace

std::unique_ptr<Follower> UnlikeFollower::start(Sandbox& sandbox, Build& build,
                                                const space::Replica& recorded,
                                                const recording::ProgramNote& program,
                                                int32_t pid) {
  const broker::Span loader = program.objects.size() > 1 ? program.objects[1].span : broker::Span{};
  return std::make_unique<UnlikeFollower>(
      build.start(sandbox, recorded, program),
      std::make_shared<Shared>(Shared{build, pid, loader, OwnCalls(program, build)}), pid);
}

UnlikeFollower::UnlikeFollower(std::unique_ptr<Thread> thread, std::shared_ptr<Shared> shared,
                               int32_t tid)
    : Follower(std::move(thread), kUnlikePatience),
      shared_(std::move(shared)),
      tid_(tid),
      matcher_(shared_->build.rules, rules::Role::Observer) {
  shared_->threads.push_back(this);
}

UnlikeFollower::~UnlikeFollower() {
  std::erase(shared_->threads, this);
  if (shared_->running == this) shared_->running = nullptr;
}

std::unique_ptr<Follower> UnlikeFollower::clone(const recording::CloneNote& child) {
  if (!is_in_step_ || thread().row().act != Act::Clone) return nullptr;
  std::shared_ptr<Shared> shared = shared_;
  if (child.pid != shared_->pid) {
    shared = std::make_shared<Shared>(*shared_);
    shared->pid = child.pid;
    shared->threads.clear();
    shared->running = nullptr;
  }
  auto born = std::make_unique<Thread>(thread(), child);
  // The child may run before the call's Result record, and a sanitizer makes it wait for its
  // parent.
  thread().answer(child.tid);
  expected_.reset();
  is_in_step_ = false;
  return std::make_unique<UnlikeFollower>(std::move(born), shared, child.tid);
}

Importance UnlikeFollower::importance_here(const rules::Call& call) const {
  const Importance importance = importance_of(*call.row);
  const Class call_class = call.row->call_class;
  const bool is_on_descriptor = call.row->args[0].kind == broker::Kind::Fd;
  const bool is_input = (call_class == Class::Read || call_class == Class::Close) &&
                        shared_->input_files.contains(call.arguments[0]);
  const bool is_leaders =
      (is_on_descriptor && shared_->leaders_files.contains(call.arguments[0])) ||
      (call_class == Class::Filesystem &&
       shared_->build.rules.find_private(rules::Side::Leader, recording::path_in(call)) != nullptr);
  return importance == Importance::Effect && (is_input || is_leaders) ? Importance::Lookup
                                                                      : importance;
}

bool UnlikeFollower::on_enter(const Record& record) {
  // The task that had the turn must first do all that it did with it.
  UnlikeFollower* const previous = std::exchange(shared_->running, this);
  if (previous != nullptr && previous != this && previous->expected_ &&
      !previous->advance(Urge::Insists)) {
    return false;
  }
  is_in_step_ = is_skipped_ = was_interrupted_ = false;
  expected_.reset();
  if (shared_->loader.contains(record.value) || importance_of(*record.row) == Importance::Own ||
      record.row->act == Act::GetPid || record.row->act == Act::GetTid) {
    return true;
  }
  rules::Call call = recording::call_in(record);
  const Importance importance = importance_here(call);
  expected_ = {std::move(call), importance, {record.payload.begin(), record.payload.end()}};
  const bool may_take_long = record.row->blocks == broker::Blocks::Always;
  const bool is_urgent =
      importance == Importance::Effect || may_take_long || unused_.size() >= kMostUnused;
  return advance(is_urgent ? Urge::Insists : Urge::Waits);
}

void UnlikeFollower::keep_books(const Exchange& exchange) {
  const rules::Call& call = exchange.call;
  if (exchange.result < 0) return;
  const bool opens = call.row->act == Act::OpenFile;
  const bool replaces = call.row->effect == broker::Effect::Replaces;
  if (opens || replaces || call.row->effect == broker::Effect::Closes) {
    const uint64_t fd = opens || replaces ? exchange.result : call.arguments[0];
    shared_->paths.erase(fd);
    shared_->input_files.erase(fd);
    shared_->leaders_files.erase(fd);
  }
  if (opens) {
    shared_->paths[exchange.result] = recording::path_in(call);
    if (exchange.importance == Importance::Lookup) {
      (call.row->call_class == Class::Open ? shared_->input_files : shared_->leaders_files)
          .insert(exchange.result);
    }
  }
  if (call.row->call_class == Class::Time || call.row->call_class == Class::Info) {
    shared_->time.note(call, exchange.result, exchange.outputs);
    if (shared_->latest_answers.size() == kMostLatestAnswers) shared_->latest_answers.clear();
    shared_->latest_answers.insert_or_assign({call.row, call.arguments}, exchange);
  }
}

bool UnlikeFollower::on_result(const Record& record, int64_t result) {
  if (!expected_) return true;
  const bool is_interrupted =
      record.has(broker::kSignalFollows) && (broker::is_restart(result) || result == -EINTR);
  if (is_interrupted && !advance(Urge::Insists)) return false;
  Exchange exchange = std::move(*expected_);
  expected_.reset();
  const bool was_in_step = std::exchange(is_in_step_, false);
  if (broker::is_restart(result) && !is_interrupted) return true;  // It comes again.

  exchange.result = result;
  exchange.outputs.assign(record.payload.begin(), record.payload.end());
  keep_books(exchange);
  if (exchange.importance == Importance::Effect && matcher_.needs_result()) {
    rules::Result known{result};
    for (const std::string_view output : broker::parse_result(record.payload))
      known.outputs.emplace_back(output);
    matcher_.note_result(std::move(known));
  }
  if (was_in_step) {
    give(exchange);
    was_interrupted_ = is_interrupted;
  } else if (exchange.importance != Importance::Effect && !is_interrupted) {
    if (unused_.size() == kMostUnused) unused_.pop_front();
    unused_.push_back(std::move(exchange));
  }
  return true;
}

bool UnlikeFollower::on_other(const Record& record) {
  if (record.type == Type::Mapping && expected_)
    expected_->file = record.note<recording::MappingNote>().slot;
  if (record.type == Type::Fault) return advance(Urge::Insists);
  if (record.type != Type::Signal) return true;
  if (!unused_.empty() && !advance(Urge::Waits)) return false;
  give_signal(image::load<siginfo_t>(record.payload, 0));
  return true;
}

// Unless it interrupts a call, a signal is really sent, since the build may have it blocked.
void UnlikeFollower::give_signal(const siginfo_t& info) {
  if (std::exchange(was_interrupted_, false)) return thread().take_signal(info);
  if (!thread().catches(info.si_signo)) return;
  if (thread().halt() == Halt::Call) thread().answer(broker::kRestartAlways);
  sent_signals_[info.si_signo] = info;
  tgkill(raw(thread().twin().process), raw(thread().tracee().tid()), info.si_signo);
}

void UnlikeFollower::run_past_the_end() { advance(Urge::Insists); }

void UnlikeFollower::pass_on_report() {
  std::optional<Finding> report = shared_->own.take_report();
  if (!report) return;
  report->record = thread().sandbox().record_number;
  report->tid = tid_;
  shared_->build.tell(*report);
}

void UnlikeFollower::tell(Finding::Kind kind, std::string text) {
  pass_on_report();
  const bool is_final = kind != Finding::Kind::Difference;
  shared_->build.tell({kind, thread().sandbox().record_number, tid_, std::move(text),
                       is_final ? thread().backtrace() : std::vector<std::string>{}});
}

void UnlikeFollower::tell_difference(Finding::Kind kind) {
  const lockstep::Captured& own = thread().captured();
  tell(kind, recording::contrast_text(*own->row, own.payload(), *expected_->call.row,
                                      expected_->entered));
}

}  // namespace tandem::replay
