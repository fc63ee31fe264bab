// A thread that merges the streams of all domains with ghumvee's notes, and feeds the sinks.
#pragma once

#include <thread>

#include "ghumvee/formats/recording/sink.h"
#include "ghumvee/formats/recording/tap.h"

namespace tandem::recording {

class Recorder {
 public:
  // One step of the thread's work. It may throw Error, which ends the recording.
  struct Job {
    // What is settled in its stream by now goes first. A stream is not copied before a job has
    // named it.
    std::shared_ptr<Tap> after{};
    std::function<void(Encoder&)> write{};
    size_t bytes = 0;        // That it holds on to.
    bool takes_all = false;  // So does what is not settled.
    bool ends_stream = false;
    uint64_t position = 0;  // Of that stream, which `post` fills in.
  };

  // A block is closed after `longest_delay`, even if it is not full.
  Recorder(std::vector<std::shared_ptr<Sink>> sinks, std::chrono::milliseconds longest_delay);
  ~Recorder() { end(0, "tandem failed"); }

  void start();
  void post(Job job);
  void post_record(FragmentHeader header, Bytes payload, std::shared_ptr<Tap> after = {},
                   bool takes_all = false);
  // Does the jobs that are left, and closes the sinks. `reason` is empty if the run is over.
  void end(int status, const std::string& reason);
  // The same, without waiting for the thread.
  void ask_to_end(int status, const std::string& reason);

  [[nodiscard]] bool has_ended();
  // Why it has ended before the run, if that was not the sinks' doing.
  [[nodiscard]] std::string reason();

 private:
  void work();
  void copy_until_the_end();
  double copy_batch(std::unique_lock<std::mutex>& lock);
  void hand_out(const std::shared_ptr<const Block>& block);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job> jobs_;
  size_t queued_bytes_ = 0;
  bool is_ending_ = false;
  int status_ = 0;
  std::string reason_;

  // The thread's own.
  std::vector<std::shared_ptr<Sink>> sinks_;
  std::vector<std::shared_ptr<Tap>> taps_;
  std::chrono::milliseconds longest_delay_;
  Encoder encoder_{[this](const std::shared_ptr<const Block>& block) { hand_out(block); }};
  std::thread thread_;
};

}  // namespace tandem::recording
