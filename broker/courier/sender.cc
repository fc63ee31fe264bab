#include "broker/courier/sender.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "broker/scratch.h"

namespace tandem::courier {
namespace {

using broker::Action;
using broker::address_of;

}  // namespace

int64_t Sender::run() {
  int64_t result = -EINVAL;
  switch (label_.action) {
    case Action::Send: result = send(); break;
    case Action::WriteFile: result = write_file(); break;
    case Action::WriteStream: result = write_stream(); break;
    case Action::SendFile: result = send_file(); break;
    case Action::SetOption:
      result =
          host_.call(SYS_setsockopt, {fd_, word(0), word(1), address_of(body_), label_.data_bytes});
      break;
    case Action::Shutdown: result = shut_down(); break;
    case Action::Close: result = close(); break;
    case Action::Socket:
      result = host_.call(SYS_socket, {word(0), word(1), word(2)});
      // The leader's limit may have been raised from outside.
      if (result == -EMFILE) result = kLeftToLockstep;
      break;
    case Action::Connect:
      result = is_blocking() ? kLeftToLockstep
                             : host_.call(SYS_connect, {fd_, address_of(body_ + label_.data_bytes),
                                                        label_.name_bytes});
      break;
    case Action::Abstain: result = kLeftToLockstep; break;
  }
  return label_.is_promised() ? label_.full_result() : result;
}

int64_t Sender::send() {
  auto* bytes = const_cast<std::byte*>(body_);
  iovec data{bytes, label_.data_bytes};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_name = label_.name_bytes == 0 ? nullptr : bytes + label_.data_bytes;
  message.msg_namelen = label_.name_bytes;
  message.msg_control = bytes + label_.data_bytes + label_.name_bytes;
  message.msg_controllen = label_.control_bytes;

  const uint64_t flags = word(0);
  const int64_t result = is_behind_backlog()
                             ? -EAGAIN
                             : host_.call(SYS_sendmsg, {fd_, address_of(&message),
                                                        flags | MSG_DONTWAIT | MSG_NOSIGNAL});
  if (label_.is_promised()) {
    if (const uint64_t unsent = unsent_after(result))
      host_.report(Report::KeepBytes, {fd_, address_of(body_ + data.iov_len - unsent), unsent});
    return result;
  }
  const bool would_wait = result == -EAGAIN && (flags & MSG_DONTWAIT) == 0 && is_blocking();
  const bool would_signal = result == -EPIPE && (flags & MSG_NOSIGNAL) == 0;
  return would_wait || would_signal ? kLeftToLockstep : result;
}

// No flag keeps sendfile from waiting. It is promised only where the leader has seen O_NONBLOCK.
int64_t Sender::send_file() {
  const bool would_wait = !label_.is_promised() && is_blocking();
  int64_t offset = label_.words[1];
  const uint64_t offset_address = offset == broker::kOwnOffset ? 0 : address_of(&offset);
  const int64_t result = would_wait || is_behind_backlog()
                             ? -EAGAIN
                             : host_.call(SYS_sendfile, {fd_, word(0), offset_address, word(2)});
  if (label_.is_promised()) {
    if (const uint64_t unsent = unsent_after(result))
      host_.report(Report::KeepFilePart, {fd_, word(0), word(1) + word(2) - unsent, unsent});
  }
  return would_wait || result == -EPIPE ? kLeftToLockstep : result;
}

uint64_t Sender::unsent_after(int64_t result) {
  if (result == label_.full_result()) return 0;
  const bool has_failed = result < 0 && result != -EAGAIN;
  if (fd_ < broker::kMarkedFds) {
    broker::Mark mark = ledger_.marks[fd_].load();
    ++mark.setbacks;
    if (has_failed && result != -EPIPE) {
      ++mark.errors;
      mark.error = -result;
    }
    ledger_.marks[fd_].store(mark);
  }
  if (!has_failed) return label_.full_result() - (result > 0 ? result : 0);
  // The peer must not get a stream with a gap.
  if (result != -EPIPE) host_.call(SYS_shutdown, {fd_, SHUT_RDWR});
  return 0;
}

int64_t Sender::write_file() {
  if (label_.words[0] != broker::kOwnOffset)
    return host_.call(SYS_pwrite64, {fd_, address_of(body_), label_.data_bytes, word(0)});
  for (uint64_t done = 0;;) {
    const int64_t result =
        host_.call(SYS_write, {fd_, address_of(body_ + done), label_.data_bytes - done});
    if (!label_.is_promised()) return result;
    if (result <= 0) {
      has_lost_data_ = true;
      return host_.report(Report::LostAppend,
                          {fd_, static_cast<uint64_t>(result == 0 ? ENOSPC : -result)});
    }
    done += result;
    if (done == label_.data_bytes) return result;
  }
}

// Before Linux 6.4 a pipe refuses RWF_NOWAIT.
int64_t Sender::write_stream() {
  const bool would_wait = is_blocking();
  const iovec data{const_cast<std::byte*>(body_), label_.data_bytes};
  const int64_t result =
      would_wait
          ? host_.call(SYS_pwritev2, {fd_, address_of(&data), 1, ~uint64_t{0}, 0, RWF_NOWAIT})
          : host_.call(SYS_write, {fd_, address_of(body_), label_.data_bytes});
  return result == -EPIPE || (would_wait && result < 0) ? kLeftToLockstep : result;
}

int64_t Sender::shut_down() {
  const bool ends_output = word(0) == SHUT_WR || word(0) == SHUT_RDWR;
  if (!ends_output || !may_have_backlog() || host_.report(Report::PutOffEnd, {fd_}) == 0)
    return host_.call(SYS_shutdown, {fd_, word(0)});
  return word(0) == SHUT_WR ? 0 : host_.call(SYS_shutdown, {fd_, SHUT_RD});
}

int64_t Sender::close() {
  if (may_have_backlog()) host_.report(Report::Closing, {fd_});
  return host_.call(SYS_close, {fd_});
}

bool Sender::is_blocking() {
  const int64_t flags = host_.call(SYS_fcntl, {fd_, F_GETFL});
  return flags >= 0 && (flags & O_NONBLOCK) == 0;
}

// By inode, because other descriptors and other processes may stand for the same socket.
bool Sender::may_have_backlog() {
  struct stat status {};
  if (!ledger_.has_backlogs.load() || host_.call(SYS_fstat, {fd_, address_of(&status)}) != 0)
    return false;
  const uint16_t hash = broker::file_hash(status.st_ino);
  return (ledger_.backlogged[hash / 64].load() >> hash % 64 & 1U) != 0;
}

bool Sender::is_behind_backlog() {
  return may_have_backlog() && host_.report(Report::IsBehind, {fd_}) != 0;
}

}  // namespace tandem::courier
