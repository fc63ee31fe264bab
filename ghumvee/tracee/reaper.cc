#include "ghumvee/tracee/reaper.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

namespace tandem::tracee {
namespace {

std::optional<Stop> wait_any(int flags) {
  int status = 0;
  pid_t tid = 0;
  do {
    tid = waitpid(-1, &status, __WALL | flags);
  } while (tid < 0 && errno == EINTR);
  if (tid <= 0) return std::nullopt;
  return Stop{RealPid{tid}, status};
}

std::optional<Stop> look_for_a_while() {
  constexpr std::chrono::microseconds kPatience{30};
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::optional<Stop> stop;
  while (!stop && std::chrono::steady_clock::now() < deadline) {
    sched_yield();
    stop = wait_any(WNOHANG);
  }
  return stop ? stop : wait_any(WNOHANG);
}

std::optional<Stop> await_any() {
  const std::optional<Stop> stop = look_for_a_while();
  return stop ? stop : wait_any(0);
}

std::optional<Stop> extract(std::deque<Stop>& stops, RealPid tid) {
  const auto found = std::ranges::find(stops, tid, &Stop::tid);
  if (found == stops.end()) return std::nullopt;
  const Stop stop = *found;
  stops.erase(found);
  return stop;
}

void finish(const Stop& stop) {
  if (!stop.is_death()) kill(raw(stop.tid), SIGKILL);
}

}  // namespace

std::optional<Stop> Reaper::poll() {
  return kept_.empty() ? wait_any(WNOHANG) : extract(kept_, kept_.front().tid);
}

std::optional<Stop> Reaper::poll_patiently() { return kept_.empty() ? look_for_a_while() : poll(); }

Stop Reaper::wait() { return (kept_.empty() ? await_any() : poll()).value(); }

// Waiting for any tracee, because the death of a main thread is reported only after its others'.
Stop Reaper::wait_for(RealPid tid) {
  if (const auto stop = extract(unclaimed_, tid)) return *stop;
  if (const auto stop = extract(kept_, tid)) return *stop;

  while (const auto stop = await_any()) {
    if (stop->tid == tid) return *stop;
    kept_.push_back(*stop);
  }
  return {tid, SIGKILL};
}

void Reaper::set_aside(Stop stop) {
  extract(unclaimed_, stop.tid);
  if (stop.is_pause() || stop.is_death()) unclaimed_.push_back(stop);
}

void Reaper::kill_unclaimed() { std::ranges::for_each(std::exchange(unclaimed_, {}), finish); }

void Reaper::reap_all() {
  std::ranges::for_each(kept_, finish);
  std::ranges::for_each(unclaimed_, finish);
  while (const auto stop = wait_any(0)) finish(*stop);
}

}  // namespace tandem::tracee
