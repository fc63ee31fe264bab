#include "ghumvee/platform/base/sockets.h"

#include <netinet/in.h>
#include <sys/socket.h>

namespace tandem {

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

std::string local_name_of(int socket) {
  sockaddr_storage name{};
  socklen_t size = sizeof name;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0) return {};
  return {reinterpret_cast<const char*>(&name), size};
}

// Unlike getpeername, this option answers in every state. It wants no more room than it needs.
std::optional<IpEndpoint> peer_of(int socket) {
  std::string name(
      socket_option(socket, SO_DOMAIN) == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6), 0);
  socklen_t size = name.size();
  if (getsockopt(socket, SOL_SOCKET, SO_PEERNAME, name.data(), &size) != 0) return std::nullopt;
  return IpEndpoint::in(name);
}

bool serves_clients(int socket) {
  if (socket_option(socket, SO_ACCEPTCONN) != 0) return true;
  const std::optional<IpEndpoint> own = IpEndpoint::in(local_name_of(socket));
  return socket_option(socket, SO_TYPE) == SOCK_DGRAM && own && own->port != 0 && !peer_of(socket);
}

}  // namespace tandem
