#include "ghumvee/platform/loop/readable_watch.h"

#include <utility>  // Asio 1.74 uses std::exchange without it.

// clang-format off
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
// clang-format on

namespace tandem::loop {

using boost::asio::posix::stream_descriptor;

struct ReadableWatch::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, int fd, std::function<void()> on_readable)
      : descriptor(loop.context(), fd), handler(std::move(on_readable)) {}

  // A wait that has completed already cannot be cancelled, so it may outlive the watch.
  void wait() {
    descriptor.async_wait(stream_descriptor::wait_read,
                          [watch = weak_from_this()](boost::system::error_code cancelled) {
                            const std::shared_ptr<State> state = watch.lock();
                            if (cancelled || !state) return;
                            state->handler();
                            state->wait();
                          });
  }

  stream_descriptor descriptor;
  std::function<void()> handler;
};

ReadableWatch::ReadableWatch(EventLoop& loop, int fd, std::function<void()> handler)
    : state_(std::make_shared<State>(loop, fd, std::move(handler))) {
  state_->wait();
}

ReadableWatch::~ReadableWatch() { state_->descriptor.release(); }

}  // namespace tandem::loop
