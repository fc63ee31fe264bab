#include "ghumvee/features/delivery/backlogs.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>
#include <vector>

#include "ghumvee/platform/base/error.h"

namespace tandem::delivery {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceAfterClose = 60s;
constexpr auto kPatienceAtEnd = 2000ms;
constexpr auto kLongestEnd = 30s;

template <typename Value>
bool set_option(int socket, int level, int option, const Value& value) {
  return setsockopt(socket, level, option, &value, sizeof value) == 0;
}

// Closing it then resets the connection, and the program wants nothing more to be sent.
bool aborts_on_close(int socket) {
  linger option{};
  socklen_t size = sizeof option;
  getsockopt(socket, SOL_SOCKET, SO_LINGER, &option, &size);
  return option.l_onoff != 0 && option.l_linger == 0;
}

// Without CAP_NET_ADMIN, net.core.wmem_max bounds this.
void enlarge_buffer(int socket) {
  constexpr int kPlenty = 1 << 29;
  set_option(socket, SOL_TCP, TCP_NOTSENT_LOWAT, kPlenty);
  if (!set_option(socket, SOL_SOCKET, SO_SNDBUFFORCE, kPlenty))
    set_option(socket, SOL_SOCKET, SO_SNDBUF, kPlenty);
}

}  // namespace

Backlogs::Socket socket_behind(const std::string& link) {
  struct stat status {};
  return stat(link.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void Backlogs::prepare() {
  if (epoll_) return;
  getrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  epoll_ = UniqueFd(checked(epoll_create1(EPOLL_CLOEXEC), "watch sockets that have a backlog"));
  watch_.emplace(loop_, epoll_.get(), [this] { send_ready(0); });
}

void Backlogs::publish(broker::Ledger& ledger) const {
  std::array<uint64_t, std::tuple_size_v<decltype(ledger.backlogged)>> words{};
  for (const auto& [socket, backlog] : backlogs_) {
    const uint16_t hash = broker::file_hash(socket);
    words.at(hash / 64) |= uint64_t{1} << hash % 64;
  }
  for (size_t at = 0; at < words.size(); ++at)
    ledger.backlogged.at(at).store(words.at(at), std::memory_order_relaxed);
  ledger.has_backlogs = !empty();
}

// Half of tandem's descriptors stay free for its other work.
bool Backlogs::has_room_for(const Backlog& backlog, size_t size) const {
  return backlogs_.size() <= descriptor_limit_.rlim_max / 2 && bytes_ + size <= kMostBytes &&
         backlog.bytes.size() + size <= kMostBytesOfOne;
}

void Backlogs::keep(UniqueFd socket, std::string_view bytes, bool is_cut_short) {
  struct stat status {};
  if (fstat(socket.get(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
  prepare();
  const auto [entry, is_new] = backlogs_.try_emplace(status.st_ino, Backlog{std::move(socket)});
  Backlog& backlog = entry->second;
  if (backlog.is_cut_short || backlog.shutdown) return;
  epoll_event event{EPOLLOUT, {.u64 = status.st_ino}};
  if (!has_room_for(backlog, bytes.size()) ||
      (is_new && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, backlog.socket.get(), &event) != 0)) {
    return cut(status.st_ino, "tandem has no room for more");
  }
  backlog.bytes += bytes;
  bytes_ += bytes.size();
  backlog.is_cut_short = is_cut_short;
  if (is_behind(status.st_ino) && is_new) hooks_.on_change();
}

bool Backlogs::is_behind(Socket socket) {
  const auto entry = backlogs_.find(socket);
  if (entry == backlogs_.end()) return false;
  Backlog& backlog = entry->second;
  const int fd = backlog.socket.get();
  const ssize_t sent =
      send(fd, backlog.bytes.data(), backlog.bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return true;
  if (sent > 0) {
    backlog.bytes.erase(0, sent);
    bytes_ -= sent;
    backlog.moved_at = Clock::now();
  }
  if (sent >= 0 && !backlog.bytes.empty()) return true;
  if (sent < 0 || backlog.is_cut_short) backlog.shutdown = SHUT_RDWR;
  if (backlog.shutdown) shutdown(fd, *backlog.shutdown);
  remove(socket);
  return false;
}

bool Backlogs::put_off_end(Socket socket) {
  if (!is_behind(socket)) return false;
  backlogs_.at(socket).shutdown = SHUT_WR;
  return true;
}

bool Backlogs::note_close(Socket socket) {
  if (!is_behind(socket)) return false;
  Backlog& backlog = backlogs_.at(socket);
  if (aborts_on_close(backlog.socket.get())) {
    remove(socket);
    return false;
  }
  if (!std::exchange(backlog.is_closed, true)) backlog.moved_at = Clock::now();
  return true;
}

void Backlogs::note_closes(const std::function<bool(Socket)>& is_held) {
  for (auto& [socket, backlog] : backlogs_) {
    if (!backlog.is_closed && !is_held(socket)) {
      backlog.is_closed = true;
      backlog.moved_at = Clock::now();
    }
  }
}

// Connecting to AF_UNSPEC resets a connection, so its peer cannot take what it got for the whole.
void Backlogs::cut(Socket socket, const std::string& why) {
  const sockaddr nowhere{AF_UNSPEC, {}};
  std::ignore = connect(descriptor_of(socket), &nowhere, sizeof nowhere);
  remove(socket);
  hooks_.on_loss(why);
}

void Backlogs::remove(Socket socket) {
  const auto entry = backlogs_.extract(socket);
  const int fd = entry.mapped().socket.get();
  bytes_ -= entry.mapped().bytes.size();
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  // If this is the last copy, SO_LINGER would make ghumvee wait for the peer.
  if (entry.mapped().is_closed && !aborts_on_close(fd))
    set_option(fd, SOL_SOCKET, SO_LINGER, linger{});
  hooks_.on_change();
}

bool Backlogs::send_ready(int timeout_ms) {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0)))
    is_behind(event.data.u64);
  return count != 0;
}

void Backlogs::expire(Clock::time_point now) {
  std::vector<Socket> overdue;
  for (const auto& [socket, backlog] : backlogs_) {
    if (backlog.is_closed && now - backlog.moved_at > kPatienceAfterClose)
      overdue.push_back(socket);
  }
  for (const Socket socket : overdue) {
    cut(socket, fmt::format("the peer took nothing for {} s after the program had closed it",
                            kPatienceAfterClose.count()));
  }
}

void Backlogs::finish() {
  note_closes([](Socket) { return false; });
  for (const auto& [socket, backlog] : backlogs_) enlarge_buffer(backlog.socket.get());
  const Clock::time_point deadline = Clock::now() + kLongestEnd;
  while (!empty() && Clock::now() < deadline && send_ready(kPatienceAtEnd.count())) {
  }
  while (!empty()) cut(backlogs_.begin()->first, "the program has ended");
}

}  // namespace tandem::delivery
