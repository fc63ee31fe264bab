#include "ghumvee/report/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "ghumvee/base/error.h"
#include "ghumvee/report/text.h"

namespace tandem::report {
namespace {

// How long a full pipe may hold up the monitor.
constexpr int kPatienceMs = 1000;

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

bool becomes_writable(int fd) {
  pollfd entry{.fd = fd, .events = POLLOUT, .revents = 0};
  return poll(&entry, 1, kPatienceMs) != 0;
}

// Removes what it wrote from `rest`, and returns 0 or an errno.
int write_all(int fd, std::string_view& rest) {
  const WriteSignalsHeld signals;
  while (!rest.empty()) {
    const ssize_t written = write(fd, rest.data(), rest.size());
    if (written > 0) {
      rest.remove_prefix(written);
      continue;
    }
    const int error = written == 0 ? EIO : errno;
    if (error == EINTR || (error == EAGAIN && becomes_writable(fd))) continue;
    if (error == EPIPE || error == EFBIG) signals.discard();
    return error;
  }
  return 0;
}

}  // namespace

void say(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += line.empty() ? "tandem:\n" : fmt::format("tandem: {}\n", line);
  }
  std::string_view rest = text;
  write_all(STDERR_FILENO, rest);
}

OutputFile::OutputFile(std::string_view purpose, const std::string& path, Mode mode)
    : name_(fmt::format("the {} file {}", purpose, printable(path))) {
  if (path.empty()) return;
  const std::string action = "open " + name_;
  const int flags =
      O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (mode == Mode::Append ? O_APPEND : O_TRUNC);
  const UniqueFd opened(checked(open(path.c_str(), flags, 0600), action));
  // If a standard stream is closed, the file must not take its place.
  fd_ = UniqueFd(checked(fcntl(opened.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), action));
  checked(fcntl(fd_.get(), F_SETFL, flags | O_NONBLOCK), action);
}

void OutputFile::write_line(std::string_view line) {
  if (!fd_) return;
  // A line that a failure tore must not spoil the next.
  const std::string text = fmt::format("{}{}\n", is_mid_line_ ? "\n" : "", line);
  std::string_view rest = text;
  const int error = write_all(fd_.get(), rest);
  if (rest.size() < text.size()) is_mid_line_ = text[text.size() - rest.size() - 1] != '\n';
  if (error != 0 && !std::exchange(has_failed_, true)) {
    say({fmt::format("cannot write to {}: {}", name_, std::generic_category().message(error))});
  }
}

}  // namespace tandem::report
