#include "ghumvee/features/operations/main_process.h"

namespace tandem::operations {
namespace {

// Others often end just after the main process, and the run should then finish as usual.
constexpr std::chrono::seconds kWaitForOthers{1};

bool is_alive(const tasks::World& world, tasks::VisiblePid pid) {
  const auto found = world.processes.find(pid);
  return found != world.processes.end() && !found->second.life.has_leader_ended();
}

}  // namespace

std::vector<tasks::VisiblePid> signal_targets(const tasks::World& world) {
  if (is_alive(world, world.first_process)) return {world.first_process};
  std::vector<tasks::VisiblePid> orphans;
  for (const auto& [pid, process] : world.processes) {
    if (is_alive(world, pid) && !is_alive(world, process.parent)) orphans.push_back(pid);
  }
  return orphans;
}

void MainProcess::on_death(tasks::Process& process, int status) {
  if (status_ || (process.pid != world_.first_process && successors_.erase(process.pid) == 0))
    return;
  if (status == 0 && world_.options.operation.ends_with == config::EndsWith::Daemon &&
      service_.state() != Service::State::Stopping) {
    std::ranges::copy(signal_targets(world_), std::inserter(successors_, successors_.end()));
  }
  if (!successors_.empty()) return;
  status_ = status;
  world_.status = exit_status_for(status);
  ended_at_ = std::chrono::steady_clock::now();
}

// A process stays on the books until its output has left.
void MainProcess::look() {
  if (!status_ || std::chrono::steady_clock::now() - ended_at_ < kWaitForOthers) return;
  const auto has_ended = [](const auto& entry) { return entry.second.life.has_leader_ended(); };
  if (std::ranges::none_of(world_.processes, has_ended)) on_outlived_(*status_);
}

}  // namespace tandem::operations
