#include "ghumvee/formats/report/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/replaced_file.h"

namespace tandem::report {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWaitingBytes = 1U << 20U;
// How long a reader may hold up tandem's exit, when the replicas are gone.
constexpr auto kPatienceAtExit = 2s;

// A write to a broken pipe, or past the limit on file sizes, also raises a signal. That would end
// tandem, or be passed on to the program.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGPIPE);
    sigaddset(&held_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held_, &previous_);
  }
  WriteSignalsHeld(const WriteSignalsHeld&) = delete;
  WriteSignalsHeld& operator=(const WriteSignalsHeld&) = delete;
  ~WriteSignalsHeld() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  void discard() const {
    const timespec no_wait{};
    sigtimedwait(&held_, nullptr, &no_wait);
  }

 private:
  sigset_t held_{};
  sigset_t previous_{};
};

// Standard error is the program's too, so it cannot be made non-blocking. Where the kernel has no
// RWF_NOWAIT for it, a little is written once there is room.
ssize_t write_to_shared(int fd, const void* data, size_t size) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode)) return write(fd, data, size);
  const iovec all{const_cast<void*>(data), size};
  const ssize_t written = pwritev2(fd, &all, 1, -1, RWF_NOWAIT);
  if (written >= 0 || errno != EOPNOTSUPP) return written;
  pollfd entry{.fd = fd, .events = POLLOUT, .revents = 0};
  if (poll(&entry, 1, 0) == 1) return write(fd, data, std::min<size_t>(size, PIPE_BUF));
  errno = EAGAIN;
  return -1;
}

int write_some(decltype(&write) how, int fd, std::string_view& rest) {
  const WriteSignalsHeld signals;
  const ssize_t written = how(fd, rest.data(), rest.size());
  const int error = written > 0 ? 0 : written == 0 ? EIO : errno;
  if (error == 0) rest.remove_prefix(written);
  if (error == EPIPE || error == EFBIG) signals.discard();
  return error;
}

Backlog& sayings() {
  static Backlog backlog(
      "", [](std::string_view& rest) { return write_some(write_to_shared, STDERR_FILENO, rest); });
  return backlog;
}

}  // namespace

Backlog::~Backlog() {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  while (write_waiting() == EAGAIN && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
  if (!is_empty()) complain("its reader does not keep up");
}

void Backlog::add(std::string text) {
  if (bytes_ >= kMostWaitingBytes) {
    ++lost_;
    return complain("its reader does not keep up");
  }
  bytes_ += text.size();
  texts_.push_back(std::move(text));
  flush();
}

void Backlog::flush() {
  if (const int error = write_waiting(); error != 0 && error != EAGAIN)
    complain(std::strerror(error));
}

void Backlog::start_over() {
  written_ = 0;
  has_complained_ = false;
  flush();
}

int Backlog::write_waiting() {
  while (!texts_.empty()) {
    std::string_view rest = std::string_view(texts_.front()).substr(written_);
    if (const int error = writer_(rest)) return error;
    written_ = texts_.front().size() - rest.size();
    if (!rest.empty()) continue;
    bytes_ -= std::exchange(written_, 0);
    texts_.pop_front();
  }
  return 0;
}

void Backlog::complain(std::string_view cause) {
  if (name_.empty() || std::exchange(has_complained_, true)) return;
  say({fmt::format("cannot write to {}: {}", name_, cause)});
}

void say(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += line.empty() ? "tandem:\n" : fmt::format("tandem: {}\n", line);
  }
  if (!text.empty()) sayings().add(std::move(text));
}

void flush_sayings() { sayings().flush(); }

OutputFile::OutputFile(std::string_view purpose, std::string path, Mode mode)
    : path_(std::move(path)),
      name_(fmt::format("the {} file {}", purpose, printable(path_))),
      mode_(mode),
      fd_(opened(0)),
      backlog_(name_,
               [this](std::string_view& rest) { return write_some(write, fd_.get(), rest); }) {}

// Without O_NONBLOCK among `flags`, this waits for the reader of a FIFO.
UniqueFd OutputFile::opened(int flags) const {
  if (path_.empty()) return {};
  const std::string action = "open " + name_;
  flags |= O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (mode_ == Mode::Append ? O_APPEND : O_TRUNC);
  const UniqueFd first = mode_ == Mode::Append ? UniqueFd(open(path_.c_str(), flags, 0600))
                                               : open_to_replace(path_, flags);
  if (!first) throw_errno(action);
  // If a standard stream is closed, the file must not take its place.
  UniqueFd file(checked(fcntl(first.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), action));
  checked(fcntl(file.get(), F_SETFL, flags | O_NONBLOCK), action);
  return file;
}

void OutputFile::write_line(std::string_view line) {
  if (fd_) backlog_.add(fmt::format("{}\n", line));
}

void OutputFile::reopen() {
  fd_ = opened(O_NONBLOCK);
  backlog_.start_over();
}

}  // namespace tandem::report
