// Which of the program's processes stand for it, as a service manager would see them.
#pragma once

#include <functional>
#include <set>

#include "ghumvee/features/operations/service.h"

namespace tandem::operations {

// The first process, or its orphans when it has turned itself into a daemon: of those the one that
// its pid file names, or else all.
std::vector<tasks::VisiblePid> signal_targets(const tasks::World& world);

// For --ends-with. The first process is the main one. A daemon's leaves that place to the orphans
// when it exits with status 0, as nginx also does for a new binary.
class MainProcess final : public tasks::Feature {
 public:
  // `on_outlived` gets the main process's status if others go on without it.
  MainProcess(tasks::World& world, const Service& service,
              std::function<void(int status)> on_outlived)
      : world_(world), service_(service), on_outlived_(std::move(on_outlived)) {}

  // As wait gives it, once the last main process has ended.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  void on_death(tasks::Process& process, int status) override;
  [[nodiscard]] bool owns(tasks::RealPid pid) const override;
  void look() override;

 private:
  tasks::World& world_;
  const Service& service_;
  pid_t figurehead_ = getppid();
  std::function<void(int status)> on_outlived_;
  std::set<tasks::VisiblePid> successors_;
  std::optional<int> status_;
  std::chrono::steady_clock::time_point ended_at_;
};

}  // namespace tandem::operations
