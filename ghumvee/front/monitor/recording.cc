#include "ghumvee/front/monitor/recording.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>

#include "ghumvee/platform/base/replaced_file.h"
#include "policies/values.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;
using recording::Sink;

constexpr uint64_t kFileQueueBytes = 16 << 20;
constexpr auto kLongestDelay = 50ms;
constexpr auto kPatienceWithDisk = 2s;
constexpr auto kLastPatienceWithDisk = 10s;
constexpr auto kLastPatienceWithObservers = 30s;

// The file holds all that the program has read, and every replica's addresses.
UniqueFd create_privately(const std::string& path) {
  const std::string action = "write " + policies::printable(path);
  UniqueFd file = open_to_replace(path, 0);
  if (!file) throw_errno(action);
  struct stat status {};
  if (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    checked(fchmod(file.get(), 0600), action + " with mode 0600");
    checked(ftruncate(file.get(), 0), action);
  }
  return file;
}

}  // namespace

Recording::Recording(tasks::World& world) : world_(world) {
  const config::RecordingOptions& options = world.options.recording;
  for (size_t index = 1; index <= options.observers.size(); ++index)
    observers_.emplace_back(world, index);
  if (options.file.empty()) return;
  file_ =
      std::make_shared<Sink>(create_privately(options.file),
                             Sink::Limits{options.limit_bytes, kFileQueueBytes, kPatienceWithDisk});
}

Recording::~Recording() { journal_.abandon("tandem failed"); }

void Recording::start() {
  std::vector<std::shared_ptr<Sink>> sinks;
  if (file_) sinks.push_back(file_);
  for (const Observer& observer : observers_) sinks.push_back(observer.sink());
  if (sinks.empty()) return;
  recorder_.emplace(sinks, kLongestDelay);
  journal_.open(world_, *recorder_);
  recorder_->start();
}

std::vector<pid_t> Recording::observer_groups() const {
  std::vector<pid_t> groups;
  std::ranges::transform(observers_, std::back_inserter(groups), &Observer::group);
  return groups;
}

bool Recording::owns(tracee::RealPid pid) const {
  return !observers_.empty() &&
         std::ranges::count(observers_, getpgid(raw(pid)), &Observer::group) != 0;
}

void Recording::look() {
  if (!recorder_) return;
  if (recorder_->has_ended()) journal_.abandon({});
  for (Observer& observer : observers_) observer.look();
  look_at_file();
}

void Recording::look_at_file() {
  if (!file_) return;
  const Sink::Status status = file_->status();
  std::string reason;
  switch (status.cause) {
    case Sink::Cause::SizeLimit:
      reason = "it has reached its limit of " +
               policies::yaml::byte_size_text(world_.options.recording.limit_bytes);
      break;
    case Sink::Cause::Lag: reason = "the file does not take what is written to it"; break;
    case Sink::Cause::WriteError: reason = std::strerror(status.error); break;
    case Sink::Cause::None: reason = recorder_->reason(); break;
  }
  if (reason.empty() || std::exchange(has_said_why_, true)) return;
  world_.reporter.alert("recording-ended",
                        fmt::format("the recording {} ends here, and the program goes on: {}",
                                    world_.options.recording.file, reason));
}

void Recording::finish(int status) {
  if (!recorder_) return observers_.clear();
  journal_.close(status);
  const auto deadline = std::chrono::steady_clock::now() + kLastPatienceWithObservers;
  for (Observer& observer : observers_) observer.await_end(deadline);
  recorder_->end(status, {});
  if (file_) file_->await_done(kLastPatienceWithDisk);
  look_at_file();
}

}  // namespace tandem::monitor
