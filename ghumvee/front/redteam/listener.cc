#include "ghumvee/front/redteam/listener.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>

#include "ghumvee/front/trials/descendants.h"
#include "ghumvee/front/trials/socket_tables.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::redteam {
namespace {

namespace fs = std::filesystem;
namespace ip = boost::asio::ip;
using trials::Channel;
using trials::IpListener;

int type_of(const Endpoint& endpoint) {
  return endpoint.kind == Endpoint::Kind::Tcp ? SOCK_STREAM : SOCK_DGRAM;
}

UniqueFd new_socket(int family, int type) {
  return UniqueFd(checked(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket"));
}

// The address by which loopback reaches a socket that is bound to this one, if it does.
ip::address reachable(ip::address bound) {
  if (bound.is_v6() && bound.to_v6().is_v4_mapped())
    bound = ip::make_address_v4(ip::v4_mapped, bound.to_v6());
  if (!bound.is_unspecified()) return bound;
  return bound.is_v4() ? ip::address(ip::address_v4::loopback()) : ip::address_v6::loopback();
}

std::vector<IpListener> listeners_at(const Endpoint& endpoint) {
  std::vector<IpListener> listeners = trials::ip_listeners(type_of(endpoint));
  std::erase_if(listeners, [&](const IpListener& listener) {
    return listener.port != endpoint.port || !reachable(listener.address).is_loopback();
  });
  return listeners;
}

// Null if the server has gone meanwhile, or has no room for a client.
std::optional<Channel> connected(UniqueFd fd, const sockaddr* address, size_t size) {
  if (connect(fd.get(), address, size) == 0 || errno == EINPROGRESS) return Channel(std::move(fd));
  if (errno == ECONNREFUSED || errno == EAGAIN) return std::nullopt;
  throw_errno("connect to the program");
}

std::optional<Channel> connect_by_ip(const Endpoint& endpoint) {
  const std::vector<IpListener> listeners = listeners_at(endpoint);
  if (listeners.empty()) return std::nullopt;
  // A stranger that shares the port could get the connection.
  const auto own = trials::sockets_of_descendants();
  for (const IpListener& listener : listeners) {
    if (!own.contains(listener.inode)) return std::nullopt;
  }
  const ip::tcp::endpoint peer(reachable(listeners.front().address), endpoint.port);
  return connected(new_socket(peer.protocol().family(), type_of(endpoint)), peer.data(),
                   peer.size());
}

// The type of the socket that a descendant has bound to `path`.
std::optional<int> type_of_own_socket(const fs::path& path, const fs::path& scratch) {
  for (const trials::UnixListener& listener : trials::unix_listeners()) {
    if ((scratch / listener.path).lexically_normal() == path &&
        trials::sockets_of_descendants().contains(listener.inode))
      return listener.type;
  }
  return std::nullopt;
}

std::optional<Channel> connect_by_path(const Endpoint& endpoint, const fs::path& scratch) {
  const std::string path = (scratch / endpoint.path).lexically_normal();
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) throw Error(path + " is too long for a socket");
  const std::optional<int> type = type_of_own_socket(path, scratch);
  if (!type) return std::nullopt;
  UniqueFd fd = new_socket(AF_UNIX, *type);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  // A reply needs a name to go to. The kernel makes one up for an empty address.
  if (*type == SOCK_DGRAM) checked(bind(fd.get(), generic, sizeof(sa_family_t)), "name a socket");
  std::ranges::copy(path, std::begin(address.sun_path));
  return connected(std::move(fd), generic, sizeof address);
}

}  // namespace

uint16_t vacant_port(const Endpoint& endpoint) {
  if (endpoint.port != 0) {
    if (listeners_at(endpoint).empty()) return endpoint.port;
    throw Error(name_of(endpoint) + " belongs to a program that the harness did not start");
  }
  ip::tcp::endpoint local(ip::address_v4::loopback(), 0);
  const UniqueFd probe = new_socket(AF_INET, type_of(endpoint));
  socklen_t size = local.size();
  checked(bind(probe.get(), local.data(), size), "find a free port");
  checked(getsockname(probe.get(), local.data(), &size), "find a free port");
  return local.port();
}

std::optional<Channel> try_to_connect(const Endpoint& endpoint, const fs::path& scratch) {
  return endpoint.kind == Endpoint::Kind::Unix ? connect_by_path(endpoint, scratch)
                                               : connect_by_ip(endpoint);
}

std::string name_of(const Endpoint& endpoint) {
  if (endpoint.kind == Endpoint::Kind::Unix) return "the socket " + endpoint.path;
  return fmt::format("loopback {} port {}", endpoint.kind == Endpoint::Kind::Tcp ? "TCP" : "UDP",
                     endpoint.port);
}

}  // namespace tandem::redteam
