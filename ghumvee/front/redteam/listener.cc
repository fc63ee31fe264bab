#include "ghumvee/front/redteam/listener.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <iterator>
#include <set>
#include <sstream>

#include "ghumvee/front/redteam/piece.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::redteam {
namespace {

namespace fs = std::filesystem;
namespace ip = boost::asio::ip;
using Fields = std::vector<std::string>;

struct Listener {
  ip::address address;
  std::string inode;
};

uint64_t hex_field(std::string_view text) { return parse_number(text, Notation::Hex).value_or(0); }

int type_of(const Endpoint& endpoint) {
  return endpoint.kind == Endpoint::Kind::Tcp ? SOCK_STREAM : SOCK_DGRAM;
}

UniqueFd new_socket(int family, int type) {
  return UniqueFd(checked(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket"));
}

// The kernel prints an address as 32-bit words in the byte order of the host.
template <typename Address>
Address address_from(std::string_view words) {
  constexpr size_t kDigits = 2 * sizeof(uint32_t);
  typename Address::bytes_type bytes{};
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t), words.remove_prefix(kDigits)) {
    const uint64_t word = hex_field(words.substr(0, kDigits));
    std::memcpy(&bytes.at(at), &word, sizeof(uint32_t));
  }
  return Address(bytes);
}

// The loopback address at which a socket with this local address is reached, if there is one.
std::optional<ip::address> loopback_for(std::string_view words) {
  ip::address_v4 v4;
  if (words.size() == 2 * sizeof(in_addr)) {
    v4 = address_from<ip::address_v4>(words);
  } else if (const auto v6 = address_from<ip::address_v6>(words); v6.is_v4_mapped()) {
    v4 = ip::make_address_v4(ip::v4_mapped, v6);
  } else {
    if (v6.is_unspecified() || v6.is_loopback()) return ip::address_v6::loopback();
    return std::nullopt;
  }
  if (v4.is_unspecified()) return ip::address_v4::loopback();
  return v4.is_loopback() ? std::optional<ip::address>(v4) : std::nullopt;
}

std::vector<Listener> listeners_at(const Endpoint& endpoint) {
  constexpr size_t kLocal = 1;
  constexpr size_t kState = 3;
  constexpr size_t kInode = 9;
  const bool is_tcp = endpoint.kind == Endpoint::Kind::Tcp;
  const std::string path = is_tcp ? "/proc/net/tcp" : "/proc/net/udp";
  const std::string waiting = is_tcp ? "0A" : "07";  // TCP_LISTEN, and TCP_CLOSE for no peer.
  const std::string port = fmt::format(":{:04X}", endpoint.port);
  const std::string table = read_file(path) + read_file(path + '6');
  std::vector<Listener> listeners;
  for (const std::string_view line : tracee::lines_of(table)) {
    if (line.find(port) == std::string_view::npos) continue;
    std::istringstream words{std::string(line)};
    const Fields fields{std::istream_iterator<std::string>(words), {}};
    if (fields.size() <= kInode || fields[kState] != waiting || !fields[kLocal].ends_with(port))
      continue;
    if (const auto address = loopback_for(fields[kLocal].substr(0, fields[kLocal].find(':'))))
      listeners.push_back({*address, fields[kInode]});
  }
  return listeners;
}

// What the descriptors of this process's descendants link to. Orphans count, as it adopts them.
std::set<std::string> files_of_descendants() {
  std::set<std::string> files;
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const std::string threads = fmt::format("/proc/{}/task", parents.back());
    parents.pop_back();
    for (const int thread : descriptors_in(threads)) {
      std::istringstream children(read_file(fmt::format("{}/{}/children", threads, thread)));
      for (pid_t child = 0; children >> child; parents.push_back(child)) {
        const std::string folder = fmt::format("/proc/{}/fd", child);
        for (const int fd : descriptors_in(folder))
          files.insert(read_link(fmt::format("{}/{}", folder, fd)));
      }
    }
  }
  return files;
}

std::string socket_file(const std::string& inode) { return "socket:[" + inode + ']'; }

// Null if the server has gone meanwhile, or has no room for a client.
std::optional<Channel> connected(UniqueFd fd, const sockaddr* address, size_t size) {
  if (connect(fd.get(), address, size) == 0 || errno == EINPROGRESS) return Channel(std::move(fd));
  if (errno == ECONNREFUSED || errno == EAGAIN) return std::nullopt;
  throw_errno("connect to the program");
}

std::optional<Channel> connect_by_ip(const Endpoint& endpoint) {
  const std::vector<Listener> listeners = listeners_at(endpoint);
  if (listeners.empty()) return std::nullopt;
  // A stranger that shares the port could get the connection.
  const std::set<std::string> own = files_of_descendants();
  for (const Listener& listener : listeners) {
    if (!own.contains(socket_file(listener.inode))) return std::nullopt;
  }
  const ip::tcp::endpoint peer(listeners.front().address, endpoint.port);
  return connected(new_socket(peer.protocol().family(), type_of(endpoint)), peer.data(),
                   peer.size());
}

// The type of the socket that a descendant has bound to `path`.
std::optional<int> type_of_own_socket(const fs::path& path, const fs::path& scratch) {
  constexpr uint64_t kAcceptsConnections = 1 << 16;
  const std::string table = read_file("/proc/net/unix");
  for (const std::string_view line : tracee::lines_of(table)) {
    std::istringstream fields{std::string(line)};
    std::string other;
    std::string flags;
    std::string type;
    std::string inode;
    std::string bound;
    fields >> other >> other >> other >> flags >> type >> other >> inode >> std::ws;
    if (!std::getline(fields, bound) || (scratch / bound).lexically_normal() != path) continue;
    const bool waits = hex_field(type) == SOCK_DGRAM || hex_field(flags) == kAcceptsConnections;
    if (waits && files_of_descendants().contains(socket_file(inode))) return hex_field(type);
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
