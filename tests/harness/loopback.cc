#include "tests/harness/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "ghumvee/base/error.h"

namespace tandem::test {
namespace {

UniqueFd tcp_socket() {
  return UniqueFd(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

}  // namespace

Port::Port() : reservation_(tcp_socket()) {
  const int on = 1;
  checked(setsockopt(reservation_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "share a port");
  sockaddr_in address = loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  checked(bind(reservation_.get(), generic, length), "reserve a port");
  checked(getsockname(reservation_.get(), generic, &length), "learn the port");
  number_ = ntohs(address.sin_port);
}

bool Port::is_listening() const { return static_cast<bool>(connect()); }

std::string Port::ask(std::string_view request, std::string_view ending) const {
  const UniqueFd connection = connect();
  if (!connection) return {};
  const timeval patience{10, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  std::array<char, 4096> buffer{};
  while (!reply.ends_with(ending)) {
    const ssize_t count = read(connection.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    reply.append(buffer.data(), count);
  }
  return reply;
}

UniqueFd Port::connect() const {
  UniqueFd connection = tcp_socket();
  const sockaddr_in address = loopback(number_);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (::connect(connection.get(), generic, sizeof address) < 0) return {};
  return connection;
}

}  // namespace tandem::test
