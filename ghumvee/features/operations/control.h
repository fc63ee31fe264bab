// The monitor's side of `tandem status` and `tandem ctl`. A request and its reply are one line of
// JSON each; docs/control.md describes them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ghumvee/features/operations/control_socket.h"
#include "ghumvee/features/operations/service.h"
#include "ghumvee/platform/loop/request_server.h"

namespace tandem::operations {

class ControlServer {
 public:
  // Treats a signal as if it had been sent to tandem.
  using SignalHandler = std::function<void(const signalfd_siginfo&)>;

  // Throws Error if it cannot listen.
  ControlServer(Service& service, SignalHandler on_signal);

 private:
  using Json = nlohmann::ordered_json;

  loop::RequestServer::Responder admit(int socket);
  std::string answer(std::string_view line, const ucred& peer);
  // Returns what it has done, in words.
  std::string obey(const Json& request, const ucred& peer);
  std::string evict(uint64_t replica);
  std::string evict_observer(uint64_t number);
  std::string tighten(const Json& request);
  std::string unban(const std::string& address);
  std::string reload(const ucred& peer);
  std::string signal_program(int signal, const ucred& peer);

  Service& service_;
  SignalHandler on_signal_;
  SocketFile file_;
  loop::RequestServer server_;
};

}  // namespace tandem::operations
