#include "ghumvee/front/trials/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"

namespace tandem::trials {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollInterval{1};

volatile std::sig_atomic_t interrupting_signal = 0;

// Returns the child's end.
UniqueFd connect_to_child(Child::Kind kind, Channel& own_end) {
  std::array<int, 2> ends{};
  checked(kind == Child::Kind::Server
              ? pipe2(ends.data(), O_CLOEXEC)
              : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
          "connect to a new process");
  own_end = Channel(UniqueFd(ends[0]),
                    kind == Child::Kind::Server ? Channel::Keeps::End : Channel::Keeps::All);
  return UniqueFd(ends[1]);
}

[[noreturn]] void become(const std::vector<std::string>& command, const std::string& folder,
                         const std::array<int, 3>& standard_descriptors) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rlimit cores{};
  getrlimit(RLIMIT_CORE, &cores);
  cores.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &cores);
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) dup2(standard_descriptors.at(fd), fd);
  close_range(STDERR_FILENO + 1, ~0U, 0);

  const std::vector<char*> words = pointers_to(command);
  if (chdir(folder.c_str()) == 0) execv(words.front(), words.data());
  std::perror(words.front());
  _exit(kCannotExecute);
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string name = absolute(std::filesystem::temp_directory_path()) / "tandem-trial-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_errno("create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

void Child::prepare_parent() {
  std::signal(SIGCHLD, SIG_DFL);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM})
    std::signal(signal, [](int received) { interrupting_signal = received; });
}

Child::Child(const std::vector<std::string>& command, Kind kind,
             const std::filesystem::path& folder, std::chrono::milliseconds time_limit)
    : deadline_(steady_clock::now() + time_limit) {
  const UniqueFd output = connect_to_child(kind, output_);
  const UniqueFd errors = connect_to_child(kind, errors_);
  const UniqueFd nothing(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  const int input = kind == Kind::Server ? nothing.get() : output.get();
  pid_ = checked(fork(), "start a process");
  if (pid_ == 0) become(command, folder, {input, output.get(), errors.get()});
}

Child::~Child() {
  if (status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::send_signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

void Child::collect() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  output_.collect();
  errors_.collect();
}

bool Child::await(const std::function<bool()>& condition) {
  for (;; std::this_thread::sleep_for(kPollInterval)) {
    if (interrupting_signal != 0) throw Interrupted{interrupting_signal};
    collect();
    if (condition()) return true;
    if (status_) return false;
    if (steady_clock::now() > deadline_) throw Error("the time limit has passed");
  }
}

int Child::finish() {
  output_.end_input();
  await([] { return false; });
  return *status_;
}

}  // namespace tandem::trials
