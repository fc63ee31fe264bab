#include "ghumvee/platform/base/ip_address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace tandem {
namespace {

constexpr size_t kMappedAt = 12;
constexpr IpAddress kMapped{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

}  // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address = kMapped;
  const bool is_valid = text.find('\0') == std::string::npos &&
                        (inet_pton(AF_INET, text.c_str(), &address.bytes[kMappedAt]) == 1 ||
                         inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1);
  return is_valid ? std::optional(address) : std::nullopt;
}

bool IpAddress::is_version_4() const { return IpNetwork{kMapped, 8 * kMappedAt}.contains(*this); }

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_version_4() ? inet_ntop(AF_INET, &bytes[kMappedAt], text.data(), text.size())
                        : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::optional<IpNetwork> IpNetwork::parse(const std::string& text) {
  const size_t slash = text.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  const unsigned most = text.find(':') == std::string::npos ? 32 : 128;
  unsigned length = most;
  if (slash != std::string::npos) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(&text[slash + 1], end, length);
    if (stop != end || error != std::errc{} || length > most) return std::nullopt;
  }
  return IpNetwork{*address, 128 - most + length};
}

bool IpNetwork::contains(const IpAddress& other) const {
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((address.bytes.at(bit / 8) ^ other.bytes.at(bit / 8)) & 0x80U >> bit % 8) != 0)
      return false;
  }
  return true;
}

std::optional<IpEndpoint> IpEndpoint::in(std::string_view name) {
  sockaddr_in6 whole{};
  std::copy_n(name.data(), std::min(name.size(), sizeof whole), reinterpret_cast<char*>(&whole));
  IpEndpoint endpoint{kMapped, ntohs(whole.sin6_port)};
  if (whole.sin6_family == AF_INET && name.size() >= sizeof(sockaddr_in)) {
    std::memcpy(&endpoint.address.bytes[kMappedAt], &name[offsetof(sockaddr_in, sin_addr)], 4);
  } else if (whole.sin6_family == AF_INET6 && name.size() >= sizeof whole) {
    std::ranges::copy(whole.sin6_addr.s6_addr, endpoint.address.bytes.begin());
  } else {
    return std::nullopt;
  }
  return endpoint;
}

std::string IpEndpoint::text() const {
  return address.is_version_4() ? fmt::format("{}:{}", address.text(), port)
                                : fmt::format("[{}]:{}", address.text(), port);
}

}  // namespace tandem
