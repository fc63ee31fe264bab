#include "ghumvee/features/operations/main_process.h"

#include <fcntl.h>

namespace tandem::operations {
namespace {

// Others often end just after the main process, and the run should then finish as usual.
constexpr std::chrono::seconds kWaitForOthers{1};

bool is_alive(const tasks::World& world, tasks::VisiblePid pid) {
  const auto found = world.processes.find(pid);
  return found != world.processes.end() && !found->second.life.has_leader_ended();
}

// The program can put anything in that file's place, so this neither waits nor reads on.
tasks::VisiblePid named_daemon(const tasks::World& world) {
  const UniqueFd file(open(world.options.operation.daemon_pid_file.c_str(),
                           O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW));
  std::array<char, 16> text{};
  const bool has_text = pread(file.get(), text.data(), text.size() - 1, 0) > 0;
  return tasks::VisiblePid{has_text ? std::atoi(text.data()) : 0};
}

std::vector<tasks::VisiblePid> orphans_in(const tasks::World& world) {
  std::vector<tasks::VisiblePid> orphans;
  for (const auto& [pid, process] : world.processes) {
    if (is_alive(world, pid) && !is_alive(world, process.parent)) orphans.push_back(pid);
  }
  return orphans;
}

}  // namespace

// Once the first process has ended, another may get its pid.
std::vector<tasks::VisiblePid> signal_targets(const tasks::World& world) {
  if (!world.status && is_alive(world, world.first_process)) return {world.first_process};
  const std::vector<tasks::VisiblePid> orphans = orphans_in(world);
  const tasks::VisiblePid named = named_daemon(world);
  return std::ranges::count(orphans, named) != 0 ? std::vector{named} : orphans;
}

void MainProcess::on_death(tasks::Process& process, int status) {
  const bool is_first = process.pid == world_.first_process && !world_.status;
  if (status_ || (!is_first && successors_.erase(process.pid) == 0)) return;
  if (status != 0 && process.pid == named_daemon(world_)) successors_.clear();
  if (status == 0 && world_.options.operation.ends_with == config::EndsWith::Daemon &&
      service_.state() != Service::State::Stopping) {
    std::ranges::copy(orphans_in(world_), std::inserter(successors_, successors_.end()));
  }
  if (!successors_.empty()) return;
  status_ = status;
  world_.status = exit_status_for(status);
  ended_at_ = std::chrono::steady_clock::now();
}

// It has no filter of tandem's, and the monitor dies with it.
bool MainProcess::owns(tasks::RealPid pid) const {
  return raw(pid) == figurehead_ && getppid() == figurehead_;
}

// A process stays on the books until its output has left.
void MainProcess::look() {
  if (!status_ || std::chrono::steady_clock::now() - ended_at_ < kWaitForOthers) return;
  const auto has_ended = [](const auto& entry) { return entry.second.life.has_leader_ended(); };
  if (std::ranges::none_of(world_.processes, has_ended)) on_outlived_(*status_);
}

}  // namespace tandem::operations
