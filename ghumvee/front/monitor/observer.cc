#include "ghumvee/front/monitor/observer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "ghumvee/features/replay/player.h"
#include "ghumvee/features/replay/unlike_run.h"
#include "ghumvee/platform/base/processes.h"
#include "policies/values.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;
using nlohmann::ordered_json;
using recording::Sink;
using replay::Finding;

constexpr int kStreamFd = 0;
constexpr int kFindingsFd = 1;
constexpr int kNiceness = 5;
constexpr size_t kLongestLine = 1 << 20;

void send_to_ghumvee(const ordered_json& message) {
  const std::string line = message.dump() + '\n';
  if (write(kFindingsFd, line.data(), line.size()) < 0) _exit(kOwnError);
}

void send_finding(Finding finding) {
  finding.text = replay::printable_text(finding.text);
  send_to_ghumvee({{"kind", finding.kind},
                   {"record", finding.record},
                   {"tid", finding.tid},
                   {"text", finding.text},
                   {"backtrace", finding.backtrace}});
}

void follow_stream(replay::Build build) {
  recording::Reader reader(UniqueFd(kStreamFd), "the stream");
  replay::Player player(reader, false);
  build.count_rule = [](const std::string& rule) { send_to_ghumvee({{"rule", rule}}); };
  replay::UnlikeRun run(player.sandbox(), reader.run(), std::move(build), send_finding);
  while (const recording::Record* record = player.next()) {
    run.follow(*record);
    if (run.is_over()) return;
  }
  if (!reader.status()) throw Error(reader.shortfall());
}

[[noreturn]] void become_observer(replay::Build build, int stream, int findings) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 1);
  prctl(PR_SET_NAME, "tandem-observer");
  setpgid(0, 0);
  // The service comes first: a task of this class never preempts another.
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);
  setpriority(PRIO_PROCESS, 0, kNiceness);
  const int moved = fcntl(findings, F_DUPFD, kFindingsFd + 1);
  dup2(stream, kStreamFd);
  dup2(moved, kFindingsFd);
  close_range(kFindingsFd + 1, ~0U, 0);
  try {
    follow_stream(std::move(build));
  } catch (const std::exception& error) {
    send_finding({.kind = Finding::Kind::Dropped, .text = error.what()});
  }
  send_to_ghumvee({{"finished", true}});
  _exit(0);
}

}  // namespace

Observer::Observer(tasks::World& world, size_t index)
    : world_(world),
      index_(index),
      findings_(checked(memfd_create("tandem-findings", MFD_CLOEXEC), "start an observer")) {
  const config::RecordingOptions& options = world.options.recording;
  replay::Build build(options.observers.at(index - 1), world.options.variants.rules);
  build.code_files = std::make_shared<image::CodeFiles>(world.options.detours);
  name_ = build.name();
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "start an observer");
  const UniqueFd stream(ends[0]);
  sink_ = std::make_shared<Sink>(
      UniqueFd(ends[1]),
      Sink::Limits{.queued_bytes = options.observer_buffer_bytes,
                   .patience = options.waits_for_observers ? std::nullopt : std::optional(0ms)});

  const pid_t pid = checked(fork(), "start an observer");
  if (pid == 0) become_observer(std::move(build), stream.get(), findings_.get());
  setpgid(pid, pid);
  group_ = pid;
  process_ = open_pidfd(pid);
  if (!process_) throw_errno("start an observer");
}

bool Observer::ends_within(std::chrono::milliseconds time) const {
  pollfd ending{process_.get(), POLLIN, 0};
  return poll(&ending, 1, static_cast<int>(time.count())) > 0;
}

void Observer::kill() {
  if (process_) syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  process_ = {};
}

void Observer::pass_on(const std::string& line) {
  const ordered_json message = ordered_json::parse(line);
  const std::string who = fmt::format("observer {}", index_);
  if (message.contains("finished")) {
    has_finished_ = true;
  } else if (message.contains("rule")) {
    world_.reporter.rule_used(message["rule"], who);
  } else {
    replay::report_finding(world_.reporter, index_, name_,
                           {message["kind"], message["record"], message["tid"], message["text"],
                            message["backtrace"]});
  }
}

void Observer::pass_on_findings() {
  const off_t size = lseek(findings_.get(), 0, SEEK_CUR);
  std::string text(std::clamp<off_t>(size - findings_read_, 0, kLongestLine), '\0');
  if (text.empty() || pread(findings_.get(), text.data(), text.size(), findings_read_) <= 0) return;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
       start = end + 1) {
    pass_on(text.substr(start, end - start));
    findings_read_ += static_cast<off_t>(end + 1 - start);
  }
  fallocate(findings_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, findings_read_);
}

void Observer::drop(const std::string& why) {
  kill();
  replay::report_finding(world_.reporter, index_, name_,
                         {.kind = Finding::Kind::Dropped, .text = why});
}

void Observer::look() {
  if (!process_) return;
  const bool has_ended = ends_within(0ms);
  for (off_t before = -1; before != findings_read_;) {
    before = findings_read_;
    pass_on_findings();
  }
  if (has_finished_) return kill();
  if (has_ended) return drop("it was killed");
  if (sink_->status().cause != Sink::Cause::Lag) return;
  drop(fmt::format("it lags by more than its buffer of {}",
                   policies::yaml::byte_size_text(world_.options.recording.observer_buffer_bytes)));
}

void Observer::await_end(std::chrono::steady_clock::time_point deadline) {
  while (process_ && std::chrono::steady_clock::now() < deadline) {
    std::ignore = ends_within(50ms);
    look();
  }
  if (process_) drop("it has not caught up after the program's end");
}

}  // namespace tandem::monitor
