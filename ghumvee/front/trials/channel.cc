#include "ghumvee/front/trials/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/sockets.h"

namespace tandem::trials {

Channel::Channel(UniqueFd fd, Keeps keeps) : fd_(std::move(fd)), keeps_(keeps) {
  checked(fcntl(fd_.get(), F_SETFL, O_NONBLOCK), "set up a channel");
  has_datagrams_ = socket_option(fd_.get(), SO_TYPE) == SOCK_DGRAM;
}

void Channel::collect() {
  constexpr size_t kMaxKeptBytes = 16 << 20;
  constexpr size_t kLargestDatagram = 256 << 10;
  static std::array<char, kLargestDatagram> bytes;
  while (fd_) {
    const ssize_t size = read(fd_.get(), bytes.data(), bytes.size());
    if (size < 0 ? errno == EAGAIN : size == 0 && has_datagrams_) return;
    if (size <= 0) {
      fd_ = UniqueFd();
      return;
    }
    received_.append(bytes.data(), size);
    if (received_.size() <= kMaxKeptBytes) continue;
    if (keeps_ == Keeps::All) throw Error("the program has sent more than 16MiB");
    received_.erase(0, kMaxKeptBytes / 2);
    return;
  }
}

bool Channel::send(std::string_view& bytes) const {
  const ssize_t size = ::send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size < 0 && errno == EMSGSIZE) throw Error("the bytes do not fit in one datagram");
  if (size < 0) return errno == EAGAIN;
  bytes.remove_prefix(size);
  return true;
}

void Channel::end_input() const { shutdown(fd_.get(), SHUT_WR); }

void Channel::close() {
  collect();
  fd_ = UniqueFd();
}

}  // namespace tandem::trials
