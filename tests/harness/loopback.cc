#include "tests/harness/loopback.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/sockets.h"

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

Connection::Connection(const Port& port, Window window) : socket_(tcp_socket()) {
  if (window == Window::Tiny) {
    const int buffer = 1;
    const int segment = 600;
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &buffer, sizeof buffer);
    setsockopt(socket_.get(), SOL_TCP, TCP_MAXSEG, &segment, sizeof segment);
  }
  connect_to(port);
}

Connection::Connection(const Port& port, const std::string& from) : socket_(tcp_socket()) {
  const sockaddr_in address{AF_INET, 0, {inet_addr(from.c_str())}, {}};
  const int on = 1;
  setsockopt(socket_.get(), SOL_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
  checked(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "take the address " + from);
  connect_to(port);
}

std::string Connection::name() const {
  return IpEndpoint::in(local_name_of(socket_.get())).value_or(IpEndpoint{}).text();
}

void Connection::connect_to(const Port& port) {
  const timeval patience{10, 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address = loopback(port.number());
  if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0)
    socket_ = {};
}

void Connection::tell(std::string_view request) const {
  send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
}

bool Connection::read_more(std::string& reply) const {
  std::array<char, 4096> buffer{};
  const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
  if (count > 0) reply.append(buffer.data(), count);
  return count > 0;
}

std::string Connection::ask(std::string_view request, std::string_view ending) const {
  tell(request);
  std::string reply;
  while (!reply.ends_with(ending) && read_more(reply)) {
  }
  return reply;
}

std::optional<std::string> Connection::read_http_body() const {
  constexpr std::string_view kLength = "Content-Length: ";
  constexpr std::string_view kGap = "\r\n\r\n";
  for (std::string reply; read_more(reply);) {
    if (reply.find(kGap) == std::string::npos) continue;
    std::string body = reply.substr(reply.find(kGap) + kGap.size());
    if (body.size() >= std::stoul(reply.substr(reply.find(kLength) + kLength.size()))) return body;
  }
  return std::nullopt;
}

bool Connection::has_ended() const {
  char byte = 0;
  return recv(socket_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 0;
}

}  // namespace tandem::test
