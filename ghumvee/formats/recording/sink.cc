#include "ghumvee/formats/recording/sink.h"

#include <thread>

#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/notes.h"

namespace tandem::recording {
namespace {

constexpr uint64_t kRoomForTheEnd = 256;

}  // namespace

// The thread is never joined, because a write to a hung file system may never return.
void Sink::start() { std::thread(&Sink::write_queue, shared_from_this()).detach(); }

bool Sink::put(std::shared_ptr<const Block> block) {
  std::unique_lock lock(mutex_);
  const auto may_go_on = [this] { return is_closed_ || queued_bytes_ < limits_.queued_bytes; };
  if (!limits_.patience) {
    changed_.wait(lock, may_go_on);
  } else if (!changed_.wait_for(lock, *limits_.patience, may_go_on)) {
    end_early(Cause::Lag, "it could not be written fast enough");
  }
  accepted_bytes_ += sizeof(BlockHeader) + block->frame.size();
  if (!is_closed_ && accepted_bytes_ + kRoomForTheEnd > limits_.total_bytes) {
    end_early(Cause::SizeLimit, "it reached its size limit");
  }
  if (is_closed_) return false;
  queued_bytes_ += block->frame.size();
  queue_.push_back(std::move(block));
  changed_.notify_all();
  return true;
}

void Sink::end_early(Cause cause, const std::string& reason) {
  Encoder encoder([this](std::shared_ptr<const Block> end) { queue_.push_back(std::move(end)); });
  encoder.add({.type = Type::End}, packed(EndNote{.reason = reason}));
  encoder.flush();
  status_.cause = cause;
  is_closed_ = true;
  changed_.notify_all();
}

void Sink::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

Sink::Status Sink::status() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Sink::await_done(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  while (!status_.is_done) {
    const uint64_t before = status_.written_bytes;
    const auto has_moved = [&] { return status_.is_done || status_.written_bytes != before; };
    if (changed_.wait_for(lock, patience, has_moved)) continue;
    if (status_.cause == Cause::None) status_.cause = Cause::Lag;
    return;
  }
}

bool Sink::write_all(ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(fd_.get(), bytes.data(), bytes.size());
    const int error = errno;
    const std::scoped_lock lock(mutex_);
    if (size >= 0) {
      status_.written_bytes += size;
      bytes = bytes.subspan(size);
    } else if (error != EINTR) {
      if (status_.cause == Cause::None) status_.cause = Cause::WriteError;
      status_.error = error;
      return false;
    }
  }
  return true;
}

void Sink::write_queue() {
  bool is_sound = write_all(bytes_of(FileHeader{}));
  std::unique_lock lock(mutex_);
  for (uint32_t number = 0; is_sound; ++number) {
    changed_.wait(lock, [this] { return is_closed_ || !queue_.empty(); });
    if (queue_.empty()) break;
    const std::shared_ptr<const Block> block = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    is_sound = write_all(bytes_of(block->header(number))) && write_all(block->frame);
    lock.lock();
    queued_bytes_ -= std::min<uint64_t>(queued_bytes_, block->frame.size());
    changed_.notify_all();
  }
  fd_ = {};
  queue_.clear();
  is_closed_ = status_.is_done = true;
  changed_.notify_all();
}

}  // namespace tandem::recording
