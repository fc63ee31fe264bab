// TCP to 127.0.0.1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::test {

// A free port, kept from other tests by a socket that is bound but does not listen. A server that
// sets SO_REUSEADDR can still take it.
class Port {
 public:
  Port();

  [[nodiscard]] uint16_t number() const { return number_; }
  [[nodiscard]] std::string text() const { return std::to_string(number_); }
  [[nodiscard]] bool is_listening() const;

  // On a new connection.
  std::string ask(std::string_view request, std::string_view ending = "\r\n") const;

 private:
  UniqueFd reservation_;
  uint16_t number_ = 0;
};

class Connection {
 public:
  enum class Window : uint8_t { Usual, Tiny };

  explicit Connection(const Port& port, Window window = Window::Usual);
  // From another address of the loopback interface.
  Connection(const Port& port, const std::string& from);

  // As the server sees it, such as 127.0.0.1:40312.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  // The reply is what arrives until it ends with `ending`, the peer closes, or ten seconds pass in
  // silence.
  std::string ask(std::string_view request, std::string_view ending = "\r\n") const;
  void tell(std::string_view request) const;
  // Of the next reply, which must give its length. Null if it does not all arrive.
  [[nodiscard]] std::optional<std::string> read_http_body() const;
  // Whether the peer has closed, and all before that has been read.
  [[nodiscard]] bool has_ended() const;

 private:
  void connect_to(const Port& port);
  // False at the end, or after ten seconds of silence.
  bool read_more(std::string& reply) const;

  UniqueFd socket_;
};

}  // namespace tandem::test
