#include <linux/netlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/timex.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "broker/bits.h"
#include "broker/capturer.h"

namespace tandem::broker {
namespace {

using Bytes = std::span<std::byte>;
constexpr size_t kToTheEnd = ~size_t{0};

void zero(Bytes bytes, size_t offset, size_t size = kToTheEnd) {
  if (offset >= bytes.size()) return;
  std::memset(bytes.data() + offset, 0, std::min(size, bytes.size() - offset));
}

void zero_after_name(Bytes name) {
  zero(name, std::find(name.begin(), name.end(), std::byte{0}) - name.begin());
}

void canonicalise_tuning(Bytes bytes) {
  if (bytes.size() < sizeof(timex)) return zero(bytes, 0);
  timex asked{};
  std::memcpy(&asked, bytes.data(), sizeof asked);
  timex read{};
  const auto keep = [&](auto field, uint32_t modes) {
    if ((asked.modes & modes) != 0) read.*field = asked.*field;
  };
  read.modes = asked.modes;
  keep(&timex::offset, ADJ_OFFSET);
  keep(&timex::freq, ADJ_FREQUENCY);
  keep(&timex::maxerror, ADJ_MAXERROR);
  keep(&timex::esterror, ADJ_ESTERROR);
  keep(&timex::status, ADJ_STATUS);
  keep(&timex::constant, ADJ_TIMECONST | ADJ_TAI);
  keep(&timex::time, ADJ_SETOFFSET);
  keep(&timex::tick, ADJ_TICK);
  std::memcpy(bytes.data(), &read, sizeof read);
}

template <typename T>
T field_at(Bytes bytes, size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

void canonicalise_times(Bytes bytes) {
  const bool is_cut = bytes.size() < 2 * sizeof(timespec);  // The kernel then uses neither.
  for (const size_t at : {size_t{0}, sizeof(timespec)}) {
    const auto nanoseconds = field_at<timespec>(bytes, at).tv_nsec;
    if (is_cut || nanoseconds == UTIME_NOW || nanoseconds == UTIME_OMIT)
      zero(bytes, at, sizeof(time_t));
  }
}

void canonicalise_structure(const Arg& arg, Bytes bytes) {
  if (arg.name_bytes != 0)
    zero_after_name(bytes.first(std::min<size_t>(arg.name_bytes, bytes.size())));
  for (const size_t word : Bits{arg.junk_words}) zero(bytes, 4 * word, 4);
  if (arg.role == Role::ClockTuning) canonicalise_tuning(bytes);
  if (arg.role == Role::FileTimes) canonicalise_times(bytes);
  if (arg.role == Role::Notification &&
      (field_at<int>(bytes, offsetof(sigevent, sigev_notify)) & SIGEV_THREAD_ID) == 0)
    zero(bytes, arg.pid_offset);
  // A pointer that ends at an unmapped page cannot be made portable, and the kernel faults on it.
  const size_t words = bytes.size() / sizeof(uint64_t);
  if (words < 16 && (arg.address_words >> words & 1U) != 0) zero(bytes, words * sizeof(uint64_t));
  if (arg.kind == Kind::EpollEvent && bytes.size() < arg.unit) zero(bytes, 0);
}

void canonicalise_poll_fds(Bytes bytes) {
  zero(bytes, bytes.size() / sizeof(pollfd) * sizeof(pollfd));
  for (size_t at = 0; at + sizeof(pollfd) <= bytes.size(); at += sizeof(pollfd)) {
    // A copy that lies against the hole may not be aligned.
    pollfd entry{};
    std::memcpy(&entry, &bytes[at], sizeof entry);
    entry = {entry.fd, entry.fd < 0 ? short{0} : entry.events, 0};
    std::memcpy(&bytes[at], &entry, sizeof entry);
  }
}

void canonicalise_fd_set(Bytes bytes, uint64_t bits) {
  if (bits / 8 < bytes.size()) bytes[bits / 8] &= std::byte((1U << bits % 8) - 1);
  zero(bytes, bits / 8 + 1);
}

}  // namespace

void canonicalise(const Arg& arg, uint64_t count, Bytes bytes) {
  switch (arg.kind) {
    case Kind::InSockaddr: return canonicalise_sockaddr(bytes);
    case Kind::PollFds: return canonicalise_poll_fds(bytes);
    case Kind::FdSet: return canonicalise_fd_set(bytes, count);
    default: return canonicalise_structure(arg, bytes);
  }
}

// The requests of multicast have an interface, padding, and one or two whole sockaddr_storage.
void canonicalise_option(uint64_t level, uint64_t name, Bytes bytes) {
  if ((level != SOL_IP && level != SOL_IPV6) || name < MCAST_JOIN_GROUP ||
      name > MCAST_LEAVE_SOURCE_GROUP)
    return;
  constexpr size_t kGroup = offsetof(group_req, gr_group);
  zero(bytes, sizeof(group_req::gr_interface), kGroup - sizeof(group_req::gr_interface));
  for (size_t at = kGroup; at + sizeof(sockaddr_storage) <= bytes.size();
       at += sizeof(sockaddr_storage))
    canonicalise_sockaddr(bytes.subspan(at, sizeof(sockaddr_storage)));
}

void canonicalise_sockaddr(Bytes bytes) {
  sa_family_t family = 0;
  if (bytes.size() <= sizeof family) return;
  std::memcpy(&family, bytes.data(), sizeof family);
  switch (family) {
    case AF_INET: return zero(bytes, offsetof(sockaddr_in, sin_zero));
    case AF_INET6: return zero(bytes, sizeof(sockaddr_in6));
    case AF_NETLINK:
      zero(bytes, offsetof(sockaddr_nl, nl_pad), sizeof(sockaddr_nl::nl_pad));
      return zero(bytes, sizeof(sockaddr_nl));
    case AF_UNIX: {
      // Every byte of an abstract name counts, NULs too.
      const Bytes name = bytes.subspan(offsetof(sockaddr_un, sun_path));
      if (name[0] != std::byte{0}) zero_after_name(name);
      return;
    }
    default: return;
  }
}

void canonicalise_control(Bytes bytes) {
  size_t at = 0;
  while (at + sizeof(cmsghdr) <= bytes.size()) {
    size_t length = 0;
    std::memcpy(&length, bytes.data() + at, sizeof length);
    if (length < sizeof(cmsghdr) || length > bytes.size() - at) return;  // The kernel refuses it.
    zero(bytes, at + length, CMSG_ALIGN(length) - length);
    at += CMSG_ALIGN(length);
  }
  zero(bytes, at);
}

}  // namespace tandem::broker
