#include "ghumvee/features/operations/systemd.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/random.h"

namespace tandem::operations {
namespace {

constexpr size_t kMostDescriptors = 253;  // The kernel's limit for one message.
constexpr size_t kMostUnsent = 64;
constexpr int kMostRelayedAtOnce = 256;

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(kMostDescriptors * sizeof(int))> bytes{};
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A variable that ends in PIDFDID has the inode of a pidfd, which unlike a pid is never reused.
std::string own_value_for(std::string_view name) {
  if (!name.ends_with("PIDFDID")) return std::to_string(getpid());
  const UniqueFd self = open_pidfd(getpid());
  struct stat status {};
  fstat(self.get(), &status);
  return std::to_string(status.st_ino);
}

bool names_tandem(const char* name) {
  return !variable(name).empty() && variable(name) == own_value_for(name);
}

UnixAddress notification_address(std::string name) {
  if (name.starts_with('@')) name.front() = '\0';
  return UnixAddress(name);
}

}  // namespace

std::vector<std::string> pid_variables() {
  std::vector<std::string> names;
  for (const char* name : {"LISTEN_PID", "LISTEN_PIDFDID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"}) {
    if (names_tandem(name)) names.emplace_back(name);
  }
  return names;
}

void claim_pid_variables(const std::vector<std::string>& names) {
  for (const std::string& name : names) setenv(name.c_str(), own_value_for(name).c_str(), 1);
}

bool is_socket_activated() { return names_tandem("LISTEN_PID"); }

// An abstract name, because the program may change its user and its root.
Notifier::Notifier() {
  const std::string manager = variable("NOTIFY_SOCKET");
  if (!manager.starts_with('/') && !manager.starts_with('@')) return;
  manager_ = notification_address(manager);

  constexpr std::string_view kAction = "open a socket for notifications";
  const std::string name = fmt::format("@tandem/notify/{:016x}", random_word());
  const UnixAddress own = notification_address(name);
  const int on = 1;
  socket_ =
      UniqueFd(checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), kAction));
  checked(setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on), kAction);
  checked(bind(socket_.get(), own.get(), own.size()), kAction);
  checked(setenv("NOTIFY_SOCKET", name.c_str(), 1), kAction);
  if (variable("WATCHDOG_PID").empty() || names_tandem("WATCHDOG_PID"))
    watchdog_interval_ = std::chrono::microseconds(std::atoll(variable("WATCHDOG_USEC").c_str()));
}

void Notifier::send(std::string text, std::vector<UniqueFd> descriptors) {
  if (!is_active()) return;
  if (unsent_.size() == kMostUnsent) unsent_.pop_front();
  unsent_.push_back({std::move(text), std::move(descriptors)});
  flush();
}

void Notifier::relay(const std::function<bool(pid_t)>& is_program) {
  for (int count = 0; is_active() && count < kMostRelayedAtOnce; ++count) {
    std::optional<Message> message = receive();
    if (!message) return;
    // As root, systemd-notify speaks in the name of its parent.
    if (message->sender == getpid() || is_program(message->sender)) pass_on(std::move(*message));
  }
}

void Notifier::look() {
  flush();
  const auto now = std::chrono::steady_clock::now();
  if (watchdog_interval_.count() <= 0 || has_heard_watchdog_ || now < next_feed_) return;
  next_feed_ = now + watchdog_interval_ / 3;
  send("WATCHDOG=1\n");
}

std::optional<Notifier::Message> Notifier::receive() const {
  Message message{std::string(PIPE_BUF, '\0'), {}};  // systemd takes no more.
  iovec text{message.text.data(), message.text.size()};
  Ancillary ancillary;
  msghdr header{nullptr, 0, &text, 1, ancillary.bytes.data(), ancillary.bytes.size(), 0};
  const ssize_t size = recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  message.text.resize((header.msg_flags & MSG_TRUNC) != 0 ? 0 : size);
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) {
      message.sender = reinterpret_cast<const ucred*>(CMSG_DATA(part))->pid;
    } else if (part->cmsg_type == SCM_RIGHTS) {
      const auto* fds = reinterpret_cast<const int*>(CMSG_DATA(part));
      for (size_t at = 0; CMSG_LEN(at * sizeof(int)) < part->cmsg_len; ++at)
        message.descriptors.emplace_back(fds[at]);
    }
  }
  return message;
}

void Notifier::pass_on(Message message) {
  std::string kept;
  std::istringstream lines(message.text);
  for (std::string line; std::getline(lines, line);) {
    has_heard_ready_ = has_heard_ready_ || line == "READY=1";
    has_heard_watchdog_ = has_heard_watchdog_ || line == "WATCHDOG=1";
    if (!line.starts_with("MAINPID") && !line.starts_with("NOTIFYACCESS=")) kept += line + '\n';
  }
  if (!kept.empty()) send(std::move(kept), std::move(message.descriptors));
}

// False if systemd has no room for it now. After any other failure, a retry would not help.
bool Notifier::try_to_send(const Message& message) const {
  iovec text{const_cast<char*>(message.text.data()), message.text.size()};
  msghdr header{const_cast<sockaddr*>(manager_->get()), manager_->size(), &text, 1, nullptr, 0, 0};
  Ancillary ancillary;
  if (const size_t bytes = message.descriptors.size() * sizeof(int); bytes != 0) {
    header.msg_control = ancillary.bytes.data();
    header.msg_controllen = CMSG_SPACE(bytes);
    cmsghdr* part = CMSG_FIRSTHDR(&header);
    *part = {CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    auto* next = reinterpret_cast<int*>(CMSG_DATA(part));
    for (const UniqueFd& descriptor : message.descriptors) *next++ = descriptor.get();
  }
  return sendmsg(socket_.get(), &header, MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

void Notifier::flush() {
  while (!unsent_.empty() && try_to_send(unsent_.front())) unsent_.pop_front();
}

}  // namespace tandem::operations
