#include "ghumvee/core/tasks/pids.h"

namespace tandem::tasks {

RealPid PidAliases::real(VisiblePid pid) const {
  const auto found = real_.find(pid);
  return found == real_.end() ? RealPid{raw(pid)} : found->second;
}

VisiblePid PidAliases::visible(RealPid pid) const {
  const auto found = visible_.find(pid);
  return found == visible_.end() ? VisiblePid{raw(pid)} : found->second;
}

pid_t PidAliases::to_real(pid_t named) const {
  if (named == INT32_MIN) return named;
  return named < 0 ? -raw(real(VisiblePid{-named})) : raw(real(VisiblePid{named}));
}

pid_t PidAliases::to_visible(pid_t named) const {
  return named < 0 ? -raw(visible(RealPid{-named})) : raw(visible(RealPid{named}));
}

void PidAliases::show_sender(siginfo_t& info) const {
  if (info.si_code == SI_USER || info.si_code == SI_QUEUE || info.si_code == SI_TKILL ||
      (info.si_signo == SIGCHLD && info.si_code > 0)) {
    info.si_pid = to_visible(info.si_pid);
  }
}

clockid_t PidAliases::to_real_clock(clockid_t clock) const {
  constexpr int kKindBits = 3;
  if (clock >= 0) return clock;
  return ~to_real(~(clock >> kKindBits)) << kKindBits | (clock & ((1 << kKindBits) - 1));
}

void PidAliases::set(VisiblePid visible, RealPid real) {
  forget(visible);
  real_[visible] = real;
  visible_[real] = visible;
}

void PidAliases::forget(VisiblePid visible) {
  if (const auto alias = real_.extract(visible)) visible_.erase(alias.mapped());
}

VisiblePid PidAliases::admit(RealPid real) {
  constexpr pid_t kPidLimit = 1 << 22;  // No real pid is this high.
  if (visible_.contains(real)) forget(visible(real));
  pid_t pid = raw(real);
  while (real_.contains(VisiblePid{pid})) pid += kPidLimit;
  if (pid != raw(real)) set(VisiblePid{pid}, real);
  return VisiblePid{pid};
}

}  // namespace tandem::tasks
