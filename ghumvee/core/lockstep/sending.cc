#include "ghumvee/core/lockstep/sending.h"

#include <unistd.h>

#include <algorithm>

#include "ghumvee/core/lockstep/guards.h"

namespace tandem::lockstep {
namespace {

std::vector<tasks::VisiblePid> targets_of(const AgreedCall& call) {
  const World& world = call.world;
  const pid_t target = call.row().args[0].kind == broker::Kind::Fd
                           ? pid_behind(call.task.leader(), call.arg(0))
                           : world.pids.to_real(static_cast<pid_t>(call.arg(0)));
  std::vector<tasks::VisiblePid> targets;
  if (target > 0) {
    if (const auto ref = world.find(tasks::RealPid{target})) targets = {ref->task->process.pid};
    return targets;
  }
  const pid_t group = target == 0 ? getpgid(raw(call.task.leader().process)) : -target;
  for (const auto& [pid, process] : world.processes) {
    if (target == -1 ? pid != call.process.pid : getpgid(raw(world.pids.real(pid))) == group)
      targets.push_back(pid);
  }
  return targets;
}

}  // namespace

Sending::Sending(const AgreedCall& call) : world_(call.world) {
  if (!call.does(Act::SendSignal)) return;
  const auto& args = call.row().args;
  signal_ = static_cast<int>(call.arg(
      std::ranges::find(args, broker::Format::Signal, &broker::Arg::format) - args.begin()));
  targets_ = targets_of(call);
  for (const tasks::VisiblePid pid : targets_) {
    Process& process = world_.processes.at(pid);
    if (signal_ == SIGKILL) process.life.doom();
    process.expect_signal(signal_, tasks::VisiblePid(call.arg(Role::Thread)));
  }
}

void Sending::take_back() {
  for (const tasks::VisiblePid pid : targets_) {
    const auto target = world_.processes.find(pid);
    if (target == world_.processes.end()) continue;
    if (signal_ == SIGKILL) target->second.life.reprieve();
    target->second.signals_on_their_way.erase(signal_);
  }
}

}  // namespace tandem::lockstep
