// TCP on 127.0.0.1.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ghumvee/base/unique_fd.h"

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
  explicit Connection(const Port& port);

  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  // The reply is what arrives until it ends with `ending`, the peer closes, or ten seconds pass in
  // silence.
  std::string ask(std::string_view request, std::string_view ending = "\r\n") const;

 private:
  UniqueFd socket_;
};

}  // namespace tandem::test
