#pragma once

#include <functional>
#include <memory>

#include "ghumvee/platform/loop/event_loop.h"

namespace tandem::loop {

// Calls a handler whenever a descriptor is readable, for as long as it lives. The descriptor must
// outlive it.
class ReadableWatch {
 public:
  ReadableWatch(EventLoop& loop, int fd, std::function<void()> handler);
  ~ReadableWatch();
  ReadableWatch(const ReadableWatch&) = delete;
  ReadableWatch& operator=(const ReadableWatch&) = delete;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tandem::loop
