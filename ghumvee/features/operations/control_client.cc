#include "ghumvee/features/operations/control_client.h"

#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <nlohmann/json.hpp>

#include "ghumvee/features/operations/control_socket.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/unix_address.h"

namespace tandem::operations {
namespace {

constexpr timeval kPatienceForMonitor{10, 0};
constexpr int kDeepestReply = 16;

}  // namespace

ControlClient::ControlClient(const std::string& path) : name_(report::printable(path)) {
  const std::string action = "reach a tandem at " + name_;
  const UnixAddress address(path);
  socket_ = UniqueFd(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), action));
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &kPatienceForMonitor, sizeof(timeval));
  checked(connect(socket_.get(), address.get(), address.size()), action);
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), action);
  monitor_ = open_pidfd(peer.pid);
}

nlohmann::ordered_json ControlClient::ask(nlohmann::ordered_json request) {
  using Json = nlohmann::ordered_json;
  request["schema"] = kControlSchema;
  const std::string line = request.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);  // A failure leaves no reply.

  std::string text;
  while (!text.ends_with('\n') && text.size() < kMostControlBytes) {
    std::array<char, 65536> chunk;
    const ssize_t size = recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (size < 0 && errno == EAGAIN) throw Error("the tandem at " + name_ + " does not answer");
    if (size <= 0) {
      throw Error("the tandem at " + name_ +
                  " has hung up. It answers only its own user and root, and never a replica");
    }
    text.append(chunk.data(), size);
  }
  Json reply = Json::parse(
      text, [](int depth, Json::parse_event_t, const Json&) { return depth < kDeepestReply; },
      /*allow_exceptions=*/false);
  if (!reply.is_object() || reply["schema"] != kControlSchema)
    throw Error(name_ + " is not the control socket of this version of tandem");
  if (reply.contains("error")) throw Error(report::printable(reply["error"].get<std::string>()));
  return reply;
}

void ControlClient::await_exit(std::chrono::milliseconds limit) const {
  if (!monitor_) throw Error("cannot wait for a tandem in another pid namespace");
  pollfd entry{.fd = monitor_.get(), .events = POLLIN, .revents = 0};
  if (checked(poll(&entry, 1, static_cast<int>(limit.count())), "wait for tandem") == 0)
    throw Error(fmt::format("the program still runs after {} ms", limit.count()));
}

}  // namespace tandem::operations
