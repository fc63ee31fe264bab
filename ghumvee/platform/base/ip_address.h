// Addresses of IPv4 and IPv6, in one form.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tandem {

struct IpAddress {
  static std::optional<IpAddress> parse(const std::string& text);

  [[nodiscard]] bool is_version_4() const;
  [[nodiscard]] std::string text() const;
  auto operator<=>(const IpAddress&) const = default;

  std::array<uint8_t, 16> bytes{};  // IPv4 is mapped, as a socket of both versions reports it.
};

struct IpNetwork {
  // An address, or one with a prefix length, such as 192.0.2.0/24.
  static std::optional<IpNetwork> parse(const std::string& text);

  [[nodiscard]] bool contains(const IpAddress& other) const;

  IpAddress address;
  unsigned bits = 0;  // Of all 128.
};

struct IpEndpoint {
  // Null unless these bytes are a sockaddr of IP.
  static std::optional<IpEndpoint> in(std::string_view name);

  // Such as 127.0.0.1:80 or [::1]:80.
  [[nodiscard]] std::string text() const;
  bool operator==(const IpEndpoint&) const = default;

  IpAddress address;
  uint16_t port = 0;
};

}  // namespace tandem
