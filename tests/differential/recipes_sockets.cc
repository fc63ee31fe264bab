// Sockets, and waiting for descriptors. Every address is on loopback or in the scene's folder.
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "tests/differential/recipe.h"

namespace tandem::differential {
namespace {

const Hint kSockets =
    usually({kStream, kDatagrams, kDatagrams, kTcp, kTcp, kUdp, kUdp, kFreshUnix});
const Hint kUnconnected = usually({kFreshTcp, kFreshUnix, kUdp});
const Hint kAddress{.content = some_sockaddr};
const Hint kPeer = kAny.tidied(tidy_sockaddr);

std::string loopback(in_port_t port) {
  return over_junk<sockaddr_in>([port](sockaddr_in& address) {
    address.sin_family = AF_INET;
    address.sin_port = port;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  });
}

std::string local(std::string_view path) {
  return over_junk<sockaddr_un>([path](sockaddr_un& address) {
    address.sun_family = AF_UNIX;
    address.sun_path[path.copy(address.sun_path, path.size())] = '\0';
  });
}

uint64_t option_name(Draft& draft) {
  if (draft.arguments[1] == SOL_TCP)
    return draft.dice.pick({TCP_NODELAY, TCP_CORK, TCP_KEEPCNT, 999});
  if (draft.arguments[1] == SOL_IP) return draft.dice.pick({IP_TTL, IP_TOS, IP_RECVTTL, 999});
  return draft.dice.pick(
      {SO_KEEPALIVE, SO_LINGER, SO_SNDTIMEO, SO_TYPE, SO_ERROR, SO_ACCEPTCONN, SO_PROTOCOL, 999});
}

std::vector<Recipe> sockets() {
  const Hint family = only({AF_UNIX, AF_UNIX, AF_INET, -1});
  const Hint type =
      only({SOCK_STREAM, SOCK_DGRAM | SOCK_CLOEXEC, SOCK_STREAM | SOCK_NONBLOCK, 1 << 20});
  const Hint own_address{.content = [](Draft& draft) {
    return draft.dice.percent(40) ? loopback(0) : local(draft.dice.percent(70) ? "new" : "file");
  }};
  const Hint receiving = only({0, 0, MSG_PEEK, MSG_TRUNC, MSG_WAITALL, MSG_DONTWAIT,
                               MSG_CMSG_CLOEXEC, MSG_OOB, MSG_ERRQUEUE});
  const Hint sending = only({0, 0, MSG_NOSIGNAL, MSG_DONTWAIT, MSG_MORE, MSG_EOR, MSG_CONFIRM});
  const Hint level = only({SOL_SOCKET, SOL_SOCKET, SOL_TCP, SOL_IP});
  const Hint value{.content = [](Draft& draft) {
    return bytes_of(std::array<int64_t, 2>{draft.dice.pick({0, 1, 5}), 0})
        .substr(0, draft.dice.pick({4, 4, 8, 16}));
  }};
  const Hint filter =
      one_of<sock_filter>({BPF_STMT(BPF_RET | BPF_K, 16), BPF_STMT(BPF_LD | BPF_IMM, 0)});
  return {
      {"socket socketpair", {family, type, only({0, 0, 0, -1}), kAny.tidied(forget_if_failed)}},
      {"bind", {kUnconnected, own_address}},
      {"connect", {kUnconnected, kAddress}},
      {"listen", {usually({kFreshTcp, kListener})}},
      {"accept accept4",
       {usually({kListener}), kPeer, kAny, usually({0, SOCK_NONBLOCK, SOCK_CLOEXEC})}},
      {"shutdown", {kSockets, usually({SHUT_RD, SHUT_WR, SHUT_RDWR})}},
      {"getsockname getpeername", {kSockets, kPeer}},
      {"recvfrom", {kSockets, kAny.tidied(forget_if_failed), kAny, receiving, kPeer}},
      {"recvmsg", {kSockets, kAny, receiving}},
      {"recvmmsg", {kSockets, kAny, kAny, receiving, no_time()}},
      {"sendto", {kSockets, kAny, kAny, sending, kAddress}},
      {"sendmsg", {kSockets, kAny, sending}},
      {"sendmmsg", {kSockets, kAny, kAny, sending}},
      {"getsockopt", {kSockets, level, drawn(option_name)}},
      {"setsockopt", {kSockets, level, drawn(option_name), value}},
      {"SO_ATTACH_FILTER SO_ATTACH_REUSEPORT_CBPF",
       {only({kUdp, kFreshUnix, kFile}), kAny, kAny, filter, only({16, 16, 16, 4})}},
  };
}

std::vector<Recipe> interfaces() {
  const Hint named = fields<ifreq>([](Draft& draft, ifreq& request) {
    std::strcpy(request.ifr_name, draft.dice.percent(80) ? "lo" : "none");  // NOLINT(*strcpy)
  });
  const Hint numbered = fields<ifreq>([](Draft& draft, ifreq& request) {
    request.ifr_ifindex = static_cast<int>(draft.dice.below(2));
  });
  const Hint inet = usually({kUdp, kTcp});
  return {
      {"SIOCATMARK", {only({kTcp, kStream, kFile})}},
      {"SIOCGIFCONF", {inet}},
      {"SIOCGSTAMP SIOCGSTAMPNS", {drawn(inet.number), kAny, varying()}},
      {"SIOCGIFNAME", {inet, kAny, numbered}},
      {"SIOCGIFINDEX SIOCGIFFLAGS SIOCGIFADDR SIOCGIFDSTADDR SIOCGIFBRDADDR SIOCGIFNETMASK "
       "SIOCGIFHWADDR SIOCGIFMETRIC SIOCGIFMTU SIOCGIFMAP SIOCGIFTXQLEN",
       {inet, kAny, named}},
      // The room for a longer address comes back as zeros.
      {"SIOCGIFHWADDR",
       {kAny, kAny, named.tidied([](const Written& request) { request.forget(IFNAMSIZ + 8, 8); })}},
  };
}

std::vector<Recipe> waits() {
  const Hint watched =
      only({kPipeIn, kPipeOut, kStream, kTcp, kUdp, kListener, kEvent, kFile, kClosed, -1});
  const Hint entries =
      several(fields<pollfd>([watched](Draft& draft, pollfd& entry) {
                entry.fd = static_cast<int>(watched.number(draft));
                if (entry.fd >= 0)
                  entry.events = static_cast<short>(draft.dice.pick({POLLIN, POLLOUT, 0}));
              }),
              4);
  const Hint set =
      one_of<uint64_t>({0, 1 << kPipeIn | 1 << kTcp, 1 << kPipeOut | 1 << kTimer, 1 << kClosed});
  const Hint bits = only({0, kTcp, 40, 64, 100 - 1, -1});
  const Hint event = fields<epoll_event>([](Draft& draft, epoll_event& wanted) {
    wanted.events = draft.dice.pick({EPOLLIN, EPOLLIN | EPOLLONESHOT, EPOLLOUT, EPOLLEXCLUSIVE});
    wanted.data.u64 =
        draft.dice.below(16) + (draft.dice.percent(70) ? draft.arena.some_address() : 0);
  });
  const Hint mask = one_of<uint64_t>({0, 1 << (SIGUSR1 - 1)});
  const Hint mask_size = usually({8});
  const Hint epoll = usually({kEpoll});
  const Hint at_once = only({0});
  return {
      {"poll", {entries, kAny, at_once}},
      {"ppoll", {entries, kAny, no_time(), mask, mask_size}},
      {"select pselect6", {bits, set, set, set, no_time(), mask}},
      {"epoll_ctl", {epoll, kAny, watched, event}},
      {"epoll_wait epoll_pwait", {epoll, kAny, usually({1, 4, 40}), at_once, mask, mask_size}},
      {"epoll_pwait2", {epoll, kAny, usually({1, 4, 40}), no_time(), mask, mask_size}},
      {"rt_sigsuspend", {mask, mask_size}},
  };
}

}  // namespace

std::string some_sockaddr(Draft& draft) {
  if (draft.dice.percent(50)) return loopback(draft.scene.peer.sin_port);
  return local(draft.dice.percent(80) ? "socket" : "missing");
}

// The kernel chooses ports, and the names of local sockets that it binds by itself.
void tidy_sockaddr(const Written& address) {
  if (address.bytes.size() <= sizeof(sa_family_t)) return;
  if (address.bytes[0] == AF_INET)
    address.forget(offsetof(sockaddr_in, sin_port), sizeof(in_port_t));
  if (address.bytes[0] == AF_UNIX && address.bytes[sizeof(sa_family_t)] == '\0')
    address.blur(sizeof(sa_family_t), 6);
}

std::string some_control_data(Draft& draft) {
  struct Rights {
    size_t length;
    int level;
    int type;
    int fd;
  };
  return over_junk<Rights>([&draft](Rights& rights) {
    rights.length = draft.dice.pick({CMSG_LEN(sizeof(int)), CMSG_LEN(sizeof(int)), CMSG_LEN(0)});
    rights.level = SOL_SOCKET;
    rights.type = SCM_RIGHTS;
    rights.fd = static_cast<int>(draft.dice.pick({kReadOnly, kClosed}));
  });
}

// Its padding comes back as zeros; see docs/compatibility.md.
void tidy_control_data(const Written& control) {
  control.forget(CMSG_LEN(sizeof(int)), sizeof(int));
}

std::vector<Recipe> socket_recipes() {
  std::vector<Recipe> all;
  for (const auto& topic : {sockets(), interfaces(), waits()})
    all.insert(all.end(), topic.begin(), topic.end());
  return all;
}

}  // namespace tandem::differential
