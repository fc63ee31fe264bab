// ghumvee's one thread waits here. Boost.Asio stays behind this header, since it is slow to
// compile.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <functional>
#include <memory>

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Asio's name.
}

namespace tandem::loop {

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // The signals must be blocked.
  void on_signals(const sigset_t& signals, std::function<void(const signalfd_siginfo&)> handler);
  // There is one timer: this moves it forward, but never back.
  void wake_within(std::chrono::milliseconds delay, std::function<void()> handler);

  // What a handler throws comes out of here. However it ends, the timer is cancelled, and signals
  // that have not been handled wait for the next run.
  void run();
  void stop();

  [[nodiscard]] boost::asio::io_context& context() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Calls a handler whenever a descriptor is readable, for as long as it lives. The descriptor must
// outlive it.
class ReadableWatch {
 public:
  ReadableWatch(EventLoop& loop, int fd, std::function<void()> handler);
  ~ReadableWatch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tandem::loop
