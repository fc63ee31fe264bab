#include "ghumvee/platform/tracee/reaper.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <utility>

#include "ghumvee/platform/base/read_file.h"

namespace tandem::tracee {
namespace {

std::optional<Stop> extract(std::deque<Stop>& stops, RealPid tid) {
  const auto found = std::ranges::find(stops, tid, &Stop::tid);
  if (found == stops.end()) return std::nullopt;
  const Stop stop = *found;
  stops.erase(found);
  return stop;
}

// Gives the child that it is about, or 0.
RealPid take_child_signal() {
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  siginfo_t info{};
  const timespec at_once{};
  if (sigtimedwait(&child_signal, &info, &at_once) != SIGCHLD) return {};
  if (info.si_code > 0) return RealPid{info.si_pid};
  // A process has sent it, so it is the program's, and the event loop must see it.
  syscall(SYS_rt_sigqueueinfo, getpid(), SIGCHLD, &info);
  return {};
}

}  // namespace

char state_of(RealPid tid) {
  const std::string stat = read_file("/proc/" + std::to_string(raw(tid)) + "/stat");
  return stat.empty() ? '\0' : stat.at(stat.rfind(')') + 2);
}

// A kill can take a stop away between the look and the wait.
pid_t Reaper::wait_after_look(int& status, int flags) const {
  for (;;) {
    siginfo_t next{};
    const int error = waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | flags);
    if (error != 0 || next.si_pid == 0) return error;
    if (next.si_code == CLD_KILLED) before_reaping(RealPid{next.si_pid});
    if (const pid_t tid = waitpid(next.si_pid, &status, __WALL | WNOHANG); tid > 0) return tid;
  }
}

std::optional<Stop> Reaper::wait_any(int flags) {
  // Other threads wait for their children themselves.
  flags |= __WNOTHREAD | ((flags & __WCLONE) == 0 ? __WALL : 0);
  int status = 0;
  pid_t tid = 0;
  do {
    tid = before_reaping ? wait_after_look(status, flags) : waitpid(-1, &status, flags);
  } while (tid < 0 && errno == EINTR);
  if (tid <= 0) return std::nullopt;
  return noted({RealPid{tid}, status});
}

Stop Reaper::noted(Stop stop) {
  std::ranges::replace(expected_, stop.tid, RealPid{});
  if (stop.is_exit()) held_.insert(stop.tid);
  if (stop.is_death()) {
    held_.erase(stop.tid);
    living_.erase(stop.tid);
  } else {
    living_.insert(stop.tid);
  }
  return stop;
}

std::optional<Stop> Reaper::look_at(RealPid tid) {
  int status = 0;
  if (tid == RealPid{} || waitpid(raw(tid), &status, __WALL | __WNOTHREAD | WNOHANG) <= 0)
    return std::nullopt;
  return noted({tid, status});
}

// To wait for any tracee, the kernel goes through all of them. So where they are many, this asks
// for the likely ones, and for the one that SIGCHLD names. It may miss a stop, since such signals
// merge.
std::optional<Stop> Reaper::look_cheaply(RealPid awaited) {
  constexpr size_t kManyTracees = 32;
  if (living_.size() < kManyTracees || before_reaping) return wait_any(WNOHANG);
  // The signal must stay for the event loop, unless the caller is going to handle all stops.
  if (awaited != RealPid{}) return look_at(awaited);
  if (const std::optional<Stop> stop = look_at(take_child_signal())) return stop;
  for (const RealPid tid : expected_) {
    if (const std::optional<Stop> stop = look_at(tid)) return stop;
  }
  return std::nullopt;
}

std::optional<Stop> Reaper::look_for_a_while(RealPid awaited) {
  constexpr std::chrono::microseconds kPatience{30};
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::optional<Stop> stop;
  while (!stop && std::chrono::steady_clock::now() < deadline) {
    sched_yield();
    stop = look_cheaply(awaited);
  }
  return stop ? stop : wait_any(WNOHANG);
}

std::optional<Stop> Reaper::poll() {
  if (!kept_.empty()) return extract(kept_, kept_.front().tid);
  const std::optional<Stop> stop = look_cheaply({});
  return stop ? stop : wait_any(WNOHANG);
}

// The kernel names stopped tracees in a fixed order, and the cheap look has its favourites too. So
// all stops are collected from time to time, or a few busy tasks could keep another stopped for
// ever.
std::optional<Stop> Reaper::poll_patiently() {
  constexpr size_t kPollsBetweenRounds = 32;
  if (kept_.empty() && ++polls_ % kPollsBetweenRounds == 0) {
    while (const std::optional<Stop> stop = wait_any(WNOHANG)) kept_.push_back(*stop);
  }
  return kept_.empty() ? look_for_a_while({}) : poll();
}

Stop Reaper::wait() {
  const std::optional<Stop> stop = poll_patiently();
  return stop ? *stop : wait_any(0).value();
}

// Waiting for any tracee, because the death of a main thread is reported only after its others'.
Stop Reaper::wait_for(RealPid tid) {
  if (const auto stop = extract(unclaimed_, tid)) return *stop;
  for (;;) {
    if (const auto stop = extract(kept_, tid)) return *stop;
    std::optional<Stop> stop = look_for_a_while(tid);
    if (!stop && !held_.empty()) {
      look_for_silent_exit(tid);
      continue;
    }
    if (!stop) stop = wait_any(0);
    if (!stop) return {tid, SIGKILL};
    if (stop->tid == tid) return *stop;
    kept_.push_back(*stop);
  }
}

void Reaper::set_aside(Stop stop) {
  extract(unclaimed_, stop.tid);
  if (stop.is_pause() || stop.is_death()) unclaimed_.push_back(stop);
}

void Reaper::release(RealPid tid) {
  if (held_.erase(tid) != 0) ptrace(PTRACE_CONT, raw(tid), nullptr, nullptr);
}

void Reaper::look_for_silent_exit(RealPid tid) {
  if (const char state = state_of(tid); state != 'Z' && state != '\0') return;
  if (before_reaping) before_reaping(tid);
  kept_.push_back({tid, W_STOPCODE(kExitStopCode)});
}

void Reaper::kill_and_reap(RealPid tid) {
  kill(raw(tid), SIGKILL);
  release(tid);
  living_.erase(tid);
  int status = 0;
  while (waitpid(raw(tid), &status, __WALL) > 0 && !Stop{tid, status}.is_death())
    ptrace(PTRACE_CONT, raw(tid), nullptr, nullptr);
}

void Reaper::finish(Stop stop) {
  if (stop.is_exit()) {
    release(stop.tid);
  } else if (!stop.is_death()) {
    kill(raw(stop.tid), SIGKILL);
  }
}

void Reaper::kill_unclaimed() {
  for (const Stop stop : std::exchange(unclaimed_, {})) finish(stop);
}

void Reaper::reap_all() {
  while (!held_.empty()) release(*held_.begin());
  kill_unclaimed();
  for (const Stop stop : std::exchange(kept_, {})) finish(stop);
  // This flag takes in every tracee. Another child may be a hook's orphan, which need not end.
  while (const auto stop = wait_any(__WCLONE)) finish(*stop);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  while (waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) >= 0 &&
         std::chrono::steady_clock::now() < deadline)
    sched_yield();
}

}  // namespace tandem::tracee
