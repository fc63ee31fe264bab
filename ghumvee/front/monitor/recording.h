// The recording of a run, for a file and for observers, and the events that tell how it fares.
#pragma once

#include "ghumvee/features/journal/journal.h"
#include "ghumvee/front/monitor/observer.h"

namespace tandem::monitor {

class Recording final : public tasks::Feature {
 public:
  // Before the launch. Throws Error if the file or an observer cannot be started.
  explicit Recording(tasks::World& world);
  ~Recording() override;

  // After the launch, since it starts threads.
  void start();
  void look() override;
  [[nodiscard]] bool owns(tracee::RealPid pid) const override;
  [[nodiscard]] std::vector<pid_t> observer_groups() const;
  // With all replicas killed.
  void finish(int status);

 private:
  void look_at_file();

  tasks::World& world_;
  journal::Journal& journal_ = journal::Journal::of(world_);
  std::shared_ptr<recording::Sink> file_;
  std::list<Observer> observers_;
  bool has_said_why_ = false;
  std::optional<recording::Recorder> recorder_;
};

}  // namespace tandem::monitor
