// Answers one request on each connection to a listening socket. It shares ghumvee's thread with the
// replicas' lockstep, so no client can make it wait, and all together get little of its time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/loop/event_loop.h"

namespace tandem::loop {

class RequestServer {
 public:
  // Gets all that a client has sent so far, and gives the reply, or nothing to wait for more.
  using Responder = std::function<std::optional<std::string>(std::string_view received)>;

  struct Protocol {
    size_t most_bytes;  // A client that sends more is dropped.
    // For a new connection. An empty Responder drops it.
    std::function<Responder(int socket)> admit;
    std::function<void(int error)> on_accept_failure;
  };

  // The loop must not run once this has ended.
  RequestServer(EventLoop& loop, UniqueFd listener, Protocol protocol);
  ~RequestServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tandem::loop
