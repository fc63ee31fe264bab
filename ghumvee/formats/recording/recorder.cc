#include "ghumvee/formats/recording/recorder.h"

#include <algorithm>
#include <utility>

#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/notes.h"

namespace tandem::recording {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostQueuedBytes = 32 << 20;
// Nobody wakes the thread, since that would cost the leader a call. It looks as often as it must
// to find a ring about this full.
constexpr double kWantedShare = 1.0 / 16;
constexpr auto kShortestNap = 100us;
constexpr auto kLongestNap = 12'800us;

}  // namespace

Recorder::Recorder(std::vector<std::shared_ptr<Sink>> sinks,
                   std::chrono::milliseconds longest_delay)
    : sinks_(std::move(sinks)), longest_delay_(longest_delay) {}

void Recorder::start() {
  for (const std::shared_ptr<Sink>& sink : sinks_) sink->start();
  thread_ = std::thread(&Recorder::work, this);
}

void Recorder::post(Job job) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return is_ending_ || queued_bytes_ < kMostQueuedBytes; });
  if (is_ending_) return;
  queued_bytes_ += sizeof(Job) + job.bytes;
  if (job.after) job.position = job.takes_all ? job.after->head() : job.after->settled();
  jobs_.push_back(std::move(job));
}

void Recorder::post_record(FragmentHeader header, Bytes payload, std::shared_ptr<Tap> after,
                           bool takes_all) {
  const size_t bytes = payload.size();
  auto write = [header, payload = std::move(payload)](Encoder& encoder) {
    encoder.add(header, payload);
  };
  post({std::move(after), std::move(write), bytes, takes_all});
}

void Recorder::ask_to_end(int status, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_ending_, true)) return;
  status_ = status;
  reason_ = reason;
  changed_.notify_all();
}

void Recorder::end(int status, const std::string& reason) {
  ask_to_end(status, reason);
  if (thread_.joinable()) thread_.join();
}

bool Recorder::has_ended() {
  const std::scoped_lock lock(mutex_);
  return is_ending_;
}

std::string Recorder::reason() {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

void Recorder::hand_out(const std::shared_ptr<const Block>& block) {
  std::erase_if(sinks_, [&](const std::shared_ptr<Sink>& sink) { return !sink->put(block); });
}

// The heads are read together with the jobs, so no record passes a note that came before it.
double Recorder::copy_batch(std::unique_lock<std::mutex>& lock) {
  const std::vector<Job> jobs = std::exchange(jobs_, {});
  std::vector<std::pair<std::shared_ptr<Tap>, uint64_t>> heads;
  heads.reserve(taps_.size());
  // Once it is ending, later records would lack their notes.
  for (const std::shared_ptr<Tap>& tap : taps_)
    heads.emplace_back(tap, is_ending_ ? 0 : tap->settled());
  const size_t bytes = queued_bytes_;
  lock.unlock();

  double share = 0;
  for (const Job& job : jobs) {
    if (job.after && std::ranges::count(taps_, job.after) == 0) taps_.push_back(job.after);
    if (job.after) share += job.after->copy_to(job.position, encoder_);
    if (job.write) job.write(encoder_);
    if (job.ends_stream) std::erase(taps_, job.after);
  }
  for (const auto& [tap, head] : heads) share += tap->copy_to(head, encoder_);

  lock.lock();
  queued_bytes_ -= bytes;
  changed_.notify_all();
  return share;
}

void Recorder::copy_until_the_end() {
  std::unique_lock lock(mutex_);
  auto flushed = std::chrono::steady_clock::now();
  for (auto nap = kShortestNap; !sinks_.empty();) {
    const bool is_last = is_ending_;
    const double share = copy_batch(lock);
    if (is_last) return;
    if (const auto now = std::chrono::steady_clock::now(); now - flushed >= longest_delay_) {
      lock.unlock();
      encoder_.flush();
      lock.lock();
      flushed = now;
    }
    nap = share > 4 * kWantedShare
              ? kShortestNap
              : std::clamp(share > kWantedShare ? nap / 2 : nap * 2, kShortestNap, kLongestNap);
    changed_.wait_for(lock, nap, [this] { return is_ending_; });
  }
}

void Recorder::work() {
  std::string failure;
  try {
    copy_until_the_end();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  if (!failure.empty()) reason_ = failure;
  const EndNote end{status_, reason_};
  jobs_.clear();
  taps_.clear();
  changed_.notify_all();
  lock.unlock();

  encoder_.add({.type = Type::End}, packed(end));
  encoder_.flush();
  for (const std::shared_ptr<Sink>& sink : sinks_) sink->close();
}

}  // namespace tandem::recording
