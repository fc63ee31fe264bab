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

bool Port::is_listening() const { return Connection(*this).is_open(); }

std::string Port::ask(std::string_view request, std::string_view ending) const {
  return Connection(*this).ask(request, ending);
}

Connection::Connection(const Port& port) : socket_(tcp_socket()) {
  const timeval patience{10, 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address = loopback(port.number());
  if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0)
    socket_ = {};
}

std::string Connection::ask(std::string_view request, std::string_view ending) const {
  send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  std::array<char, 4096> buffer{};
  while (!reply.ends_with(ending)) {
    const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    reply.append(buffer.data(), count);
  }
  return reply;
}

}  // namespace tandem::test
