#include "ghumvee/front/trials/socket_tables.h"

#include <sys/socket.h>

#include <cstring>
#include <iterator>
#include <sstream>

#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::trials {
namespace {

namespace ip = boost::asio::ip;
constexpr int kHex = 16;

// The kernel prints an address as 32-bit words in the byte order of the host.
template <typename Address>
ip::address address_from(const std::string& words) {
  typename Address::bytes_type bytes{};
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    const uint32_t word = std::stoul(words.substr(2 * at, 2 * sizeof word), nullptr, kHex);
    std::memcpy(&bytes.at(at), &word, sizeof word);
  }
  return Address(bytes);
}

}  // namespace

std::vector<IpListener> ip_listeners(int type) {
  constexpr size_t kLocal = 1;
  constexpr size_t kInode = 9;
  const std::string path = type == SOCK_STREAM ? "/proc/net/tcp" : "/proc/net/udp";
  // No peer's port, and then the state: TCP_LISTEN, or for UDP TCP_CLOSE.
  const std::string_view waits = type == SOCK_STREAM ? ":0000 0A " : ":0000 07 ";
  const std::string table = read_file(path) + read_file(path + '6');
  std::vector<IpListener> listeners;
  for (const std::string_view line : tracee::lines_of(table)) {
    if (line.find(waits) == std::string_view::npos) continue;
    std::istringstream words{std::string(line)};
    const std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
    const std::string& local = fields.at(kLocal);
    const size_t colon = local.find(':');
    listeners.push_back({colon == 2 * sizeof(in_addr) ? address_from<ip::address_v4>(local)
                                                      : address_from<ip::address_v6>(local),
                         static_cast<uint16_t>(std::stoul(local.substr(colon + 1), nullptr, kHex)),
                         std::stoull(fields.at(kInode))});
  }
  return listeners;
}

std::vector<UnixListener> unix_listeners() {
  constexpr uint64_t kAcceptsConnections = 1 << 16;
  const std::string table = read_file("/proc/net/unix");
  std::vector<UnixListener> listeners;
  for (const std::string_view line : tracee::lines_of(table)) {
    std::istringstream fields{std::string(line)};
    UnixListener listener;
    std::string other;
    uint64_t flags = 0;
    fields >> other >> other >> other >> std::hex >> flags >> listener.type >> other >> std::dec >>
        listener.inode >> std::ws;
    if (std::getline(fields, listener.path) &&
        (listener.type == SOCK_DGRAM || flags == kAcceptsConnections))
      listeners.push_back(std::move(listener));
  }
  return listeners;
}

}  // namespace tandem::trials
