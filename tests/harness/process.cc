#include "tests/harness/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <set>

#include "ghumvee/platform/base/error.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

// Any other child of the test is an orphan, which it inherited as a subreaper.
std::set<pid_t> started;

std::vector<pid_t> living_orphans() {
  std::vector<pid_t> orphans;
  for (const pid_t child : children_of(getpid())) {
    if (!started.contains(child) && waitpid(child, nullptr, WNOHANG) == 0) orphans.push_back(child);
  }
  return orphans;
}

void kill_orphans() {
  eventually([] {
    const auto orphans = living_orphans();
    for (const pid_t orphan : orphans) kill(orphan, SIGKILL);
    return orphans.empty();
  });
}

UniqueFd create(const std::string& path) {
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  return UniqueFd(checked(open(path.c_str(), flags, 0644), "create " + path));
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Whatever the test inherited from ctest or a shell must not change how a program behaves.
void detach_from_test() {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit no_core{};
  getrlimit(RLIMIT_CORE, &no_core);
  no_core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &no_core);
  close_range(3, ~0U, 0);
}

}  // namespace

Process::Process(const Command& command, const std::string& directory, const Scratch& logs) {
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  input_ = UniqueFd(ends[1]);
  const std::array streams{UniqueFd(ends[0]), create(logs / "out"), create(logs / "err")};
  const std::vector<std::string> environment{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8",
                                             "HOME=" + directory};
  const auto argv = pointers_to(command);
  const auto envp = pointers_to(environment);

  pid_ = checked(fork(), "fork");
  if (pid_ == 0) {
    for (int fd = 0; fd < 3; ++fd) dup2(streams.at(fd).get(), fd);
    detach_from_test();
    environ = const_cast<char**>(envp.data());
    if (chdir(directory.c_str()) == 0) execvp(argv[0], argv.data());
    perror(argv[0]);
    _exit(kNotFound);
  }
  started.insert(pid_);
}

Process::~Process() {
  if (!has_ended()) kill_and_reap();
  kill_orphans();
}

void Process::send(std::string_view input) const {
  while (!input.empty()) {
    input.remove_prefix(checked(write(input_.get(), input.data(), input.size()), "send input"));
  }
}

bool Process::has_ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    started.erase(pid_);
  }
  return status_.has_value();
}

int Process::wait(Duration limit) {
  if (!eventually([this] { return has_ended(); }, limit)) {
    ADD_FAILURE() << name_of(pid_) << " still runs after " << limit.count() << " ms\n"
                  << describe_threads(pid_);
    kill_and_reap();
  } else if (!eventually([] { return living_orphans().empty(); }, 5s)) {
    for (const pid_t orphan : living_orphans()) {
      ADD_FAILURE() << name_of(orphan) << " (" << orphan << ") is left behind";
    }
  }
  kill_orphans();
  return status_.value_or(-1);
}

void Process::kill_and_reap() {
  kill(pid_, SIGKILL);
  eventually([this] { return has_ended(); });
}

}  // namespace tandem::test
