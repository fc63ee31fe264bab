// A file or a pipe that takes a recording. A thread of its own writes, so a slow or failing sink
// holds up no other.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "ghumvee/formats/recording/encoder.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::recording {

class Sink : public std::enable_shared_from_this<Sink> {
 public:
  struct Limits {
    uint64_t total_bytes = UINT64_MAX;
    uint64_t queued_bytes = 0;
    // How long a block may wait for room in the queue. Without it, for ever.
    std::optional<std::chrono::milliseconds> patience;
  };
  enum class Cause : uint8_t { None, SizeLimit, Lag, WriteError };
  struct Status {
    Cause cause = Cause::None;  // Why it has taken less than all.
    int error = 0;
    uint64_t written_bytes = 0;
    bool is_done = false;
  };

  Sink(UniqueFd fd, Limits limits) : fd_(std::move(fd)), limits_(limits) {}

  void start();
  // False once it takes no more.
  bool put(std::shared_ptr<const Block> block);
  // What is queued is still written.
  void close();

  [[nodiscard]] Status status();
  // Until all is written, or nothing has been for this long.
  void await_done(std::chrono::milliseconds patience);

 private:
  void write_queue();
  bool write_all(ByteView bytes);
  void end_early(Cause cause, const std::string& reason);

  UniqueFd fd_;
  Limits limits_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<const Block>> queue_;
  uint64_t queued_bytes_ = 0;
  uint64_t accepted_bytes_ = sizeof(FileHeader);
  bool is_closed_ = false;
  Status status_;
};

}  // namespace tandem::recording
