#include "ghumvee/platform/loop/event_loop.h"

#include <utility>  // Asio 1.74 uses std::exchange without it.

// clang-format off
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <span>
// clang-format on

#include "ghumvee/platform/base/error.h"

namespace tandem::loop {

namespace asio = boost::asio;

struct EventLoop::State {
  // signalfd and not asio::signal_set, which does not say who sent a signal.
  void read_signals() {
    signals.async_read_some(asio::buffer(arrived),
                            [this](boost::system::error_code error, size_t size) {
                              if (error) throw Error("cannot read signals: " + error.message());
                              unhandled = {arrived.data(), size / sizeof(signalfd_siginfo)};
                              handle_signals();
                            });
  }

  void handle_signals() {
    is_reading = false;
    while (!unhandled.empty()) on_signal(std::exchange(unhandled, unhandled.subspan(1)).front());
    is_reading = true;
    read_signals();
  }

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::posix::stream_descriptor signals{context};
  asio::steady_timer timer{context};
  std::function<void()> on_timer;  // Empty unless the timer is set.
  std::array<signalfd_siginfo, 8> arrived{};
  std::span<const signalfd_siginfo> unhandled;
  bool is_reading = false;
  std::function<void(const signalfd_siginfo&)> on_signal;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::on_signals(const sigset_t& signals,
                           std::function<void(const signalfd_siginfo&)> handler) {
  state_->signals.assign(
      checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals"));
  state_->on_signal = std::move(handler);
}

void EventLoop::wake_within(std::chrono::milliseconds delay, std::function<void()> handler) {
  const auto deadline = std::chrono::steady_clock::now() + delay;
  if (state_->on_timer && state_->timer.expiry() <= deadline) return;
  state_->on_timer = std::move(handler);
  state_->timer.expires_at(deadline);
  state_->timer.async_wait([this](boost::system::error_code cancelled) {
    if (!cancelled && state_->on_timer) std::exchange(state_->on_timer, nullptr)();
  });
}

void EventLoop::run() {
  state_->context.restart();
  try {
    if (state_->on_signal && !state_->is_reading) state_->handle_signals();
    state_->context.run();
  } catch (...) {
    state_->on_timer = nullptr;
    throw;
  }
  state_->on_timer = nullptr;
}

void EventLoop::stop() { state_->context.stop(); }

asio::io_context& EventLoop::context() const { return state_->context; }

using asio::posix::stream_descriptor;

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
