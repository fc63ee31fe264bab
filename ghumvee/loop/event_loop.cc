#include "ghumvee/loop/event_loop.h"

#include <utility>  // Asio 1.74 uses std::exchange without it.

// clang-format off
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
// clang-format on

#include "ghumvee/base/error.h"

namespace tandem::loop {

namespace asio = boost::asio;

struct EventLoop::State {
  // signalfd and not asio::signal_set, which does not say who sent a signal.
  void read_signals() {
    signals.async_read_some(asio::buffer(arrived),
                            [this](boost::system::error_code error, size_t size) {
                              if (error) throw Error("cannot read signals: " + error.message());
                              for (size_t at = 0; at < size / sizeof(signalfd_siginfo); ++at)
                                on_signal(arrived[at]);
                              read_signals();
                            });
  }

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::posix::stream_descriptor signals{context};
  asio::steady_timer timer{context};
  bool timer_is_set = false;
  std::array<signalfd_siginfo, 8> arrived{};
  std::function<void(const signalfd_siginfo&)> on_signal;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::on_signals(const sigset_t& signals,
                           std::function<void(const signalfd_siginfo&)> handler) {
  state_->signals.assign(
      checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals"));
  state_->on_signal = std::move(handler);
  state_->read_signals();
}

void EventLoop::wake_within(std::chrono::milliseconds delay, std::function<void()> handler) {
  const auto deadline = std::chrono::steady_clock::now() + delay;
  if (state_->timer_is_set && state_->timer.expiry() <= deadline) return;
  state_->timer_is_set = true;
  state_->timer.expires_at(deadline);
  state_->timer.async_wait(
      [this, handler = std::move(handler)](boost::system::error_code cancelled) {
        if (cancelled) return;
        state_->timer_is_set = false;
        handler();
      });
}

void EventLoop::run() { state_->context.run(); }
void EventLoop::stop() { state_->context.stop(); }

}  // namespace tandem::loop
