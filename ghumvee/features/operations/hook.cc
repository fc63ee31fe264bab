#include "ghumvee/features/operations/hook.h"

#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cstring>
#include <utility>

#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "policies/values.h"

namespace tandem::operations {
namespace {

constexpr size_t kMostWaitingEvents = 64;

// It gets a process group of its own, no blocked signal, and nothing of the program's: its output
// goes to standard error.
pid_t spawn(const std::vector<std::string>& command, int input) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command.front().c_str(), &files, &attributes,
                                 pointers_to(command).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw Error(fmt::format("cannot start it: {}", std::strerror(error)));
  return pid;
}

}  // namespace

void Hook::hand_over(std::string event) {
  const std::scoped_lock lock(mutex_);
  if (events_.size() == kMostWaitingEvents) {
    failures_.emplace_back("it is too slow, so some events are not handed to it");
    return;
  }
  events_.push_back(std::move(event));
  changed_.notify_one();
  try {
    if (!thread_.joinable()) thread_ = std::thread(&Hook::serve, this);
  } catch (const std::system_error& error) {
    failures_.push_back(fmt::format("cannot start it: {}", error.what()));
  }
}

void Hook::finish() {
  {
    const std::scoped_lock lock(mutex_);
    ends_at_ = Clock::now() + options_.timeout;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::vector<std::string> Hook::take_failures() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(failures_, {});
}

void Hook::serve() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock,
                  [this] { return !events_.empty() || ends_at_ != Clock::time_point::max(); });
    if (events_.empty()) return;
    const std::string event = std::move(events_.front());
    events_.pop_front();
    const Clock::time_point deadline = std::min(ends_at_, Clock::now() + options_.timeout);
    lock.unlock();
    std::string failure;
    try {
      run(event, deadline);
    } catch (const Error& error) {
      failure = error.what();
    }
    lock.lock();
    if (!failure.empty()) failures_.push_back(std::move(failure));
  }
}

// The event is in a file, so that no write waits for a command that does not read.
void Hook::run(const std::string& event, Clock::time_point deadline) const {
  if (Clock::now() >= deadline) throw Error("tandem has ended before its turn came");
  const UniqueFd input(checked(memfd_create("tandem-event", MFD_CLOEXEC), "start it"));
  checked(pwrite(input.get(), event.data(), event.size(), 0), "start it");
  const pid_t pid = spawn(options_.command, input.get());
  const UniqueFd process = open_pidfd(pid);
  pollfd ending{process.get(), POLLIN, 0};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  const bool has_ended = poll(&ending, 1, std::max(0, static_cast<int>(left.count()))) > 0;
  if (!has_ended) kill(-pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  if (!has_ended)
    throw Error("it was killed after " + policies::yaml::duration_text(options_.timeout));
  if (WIFSIGNALED(status)) throw Error("it was ended by " + report::signal_name(WTERMSIG(status)));
  if (status != 0) throw Error(fmt::format("it has exited with status {}", WEXITSTATUS(status)));
}

}  // namespace tandem::operations
