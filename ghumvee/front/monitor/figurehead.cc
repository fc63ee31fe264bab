#include "ghumvee/front/monitor/figurehead.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ghumvee/features/operations/systemd.h"
#include "ghumvee/front/monitor/forwarding.h"
#include "ghumvee/front/monitor/launch.h"

namespace tandem::monitor {
namespace {

struct Farewell {
  int status;
  bool monitor_goes_on;
};

int await_status(pid_t monitor, int line) {
  Farewell farewell{};
  // If the monitor has left signals unread, a reset comes ahead of its message.
  ssize_t size = read(line, &farewell, sizeof farewell);
  if (size < 0) size = read(line, &farewell, sizeof farewell);
  int own_status = 0;
  if (!farewell.monitor_goes_on) waitpid(monitor, &own_status, 0);
  return size == sizeof farewell ? farewell.status : own_status;
}

// A service manager tells a crash from an exit, and SIGTERM from a failure.
[[noreturn]] void end_with(int status) {
  if (WIFSIGNALED(status)) {
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    raise(WTERMSIG(status));
  }
  _exit(exit_status_for(status));
}

// A terminal signals the monitor and the program too, but tells only a session leader of a hang-up.
void pass_on(signalfd_siginfo sent, int line) {
  const auto number = static_cast<int>(sent.ssi_signo);
  if (number == SIGHUP && sent.ssi_code > 0 && getsid(0) == getpid()) sent.ssi_code = SI_USER;
  if (sent.ssi_code <= 0) {
    send(line, &sent, sizeof sent, MSG_NOSIGNAL);
  } else if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
    raise(SIGSTOP);  // A shell waits for that.
  }
}

[[noreturn]] void stand_for(pid_t monitor, int line, int signals, operations::Notifier& notifier) {
  prctl(PR_SET_DUMPABLE, 0);
  drop_inherited_descriptors();
  for (;;) {
    std::array<pollfd, 3> inputs{
        {{line, POLLIN, 0}, {signals, POLLIN, 0}, {notifier.descriptor(), POLLIN, 0}}};
    poll(inputs.data(), inputs.size(), notifier.has_unsent() ? 10 : -1);
    notifier.relay([monitor](pid_t sender) { return sender == monitor; });
    notifier.flush();

    if (inputs[0].revents != 0) end_with(await_status(monitor, line));
    for (signalfd_siginfo sent{}; read(signals, &sent, sizeof sent) > 0;) pass_on(sent, line);
  }
}

}  // namespace

Figurehead::Figurehead() {
  constexpr std::string_view kAction = "start the monitor";
  const std::vector<std::string> variables = operations::pid_variables();
  operations::Notifier notifier;
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), kAction);
  const UniqueFd own_end(ends[0]);
  line_ = UniqueFd(ends[1]);

  sigset_t all;
  sigset_t inherited_mask;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &inherited_mask);
  const auto inherited_action = signal(SIGCHLD, SIG_DFL);
  const UniqueFd signals(checked(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), kAction));
  const pid_t figurehead = getpid();
  if (const pid_t monitor = checked(fork(), kAction); monitor != 0) {
    line_ = {};
    stand_for(monitor, own_end.get(), signals.get(), notifier);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != figurehead) _exit(kOwnError);
  // A program may count on leading its group, as a service does, but must keep its terminal.
  if (!UniqueFd(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK))) setsid();
  signal(SIGCHLD, inherited_action);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
  operations::claim_pid_variables(variables);
}

std::optional<signalfd_siginfo> Figurehead::take_signal() {
  for (signalfd_siginfo sent{}; recv(line_.get(), &sent, sizeof sent, MSG_DONTWAIT) > 0;) {
    if (!is_second(sent, passed_on_, direct_)) return sent;
  }
  return std::nullopt;
}

void Figurehead::end_now(int status) {
  prctl(PR_SET_PDEATHSIG, 0);
  const Farewell farewell{status, true};
  send(line_.get(), &farewell, sizeof farewell, MSG_NOSIGNAL);
}

void Figurehead::end_after_monitor(int status) {
  const Farewell farewell{status, false};
  send(line_.get(), &farewell, sizeof farewell, MSG_NOSIGNAL);
}

// systemd, like pkill, may signal every process of a service.
bool Figurehead::is_second(const signalfd_siginfo& signal, Sendings& this_way,
                           Sendings& other_way) {
  if (signal.ssi_code > 0) return false;
  const auto now = std::chrono::steady_clock::now();
  const Sending earlier = std::exchange(other_way.at(signal.ssi_signo), {});
  if (earlier.sender == signal.ssi_pid && now - earlier.time <= kSameSending) return true;
  this_way.at(signal.ssi_signo) = {signal.ssi_pid, now};
  return false;
}

}  // namespace tandem::monitor
