// Single-steps the twins of a task that is in the program's code.
#pragma once

#include <set>

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// What some steps have touched.
struct Footprint {
  std::vector<uint64_t> instructions;  // Portable.
  std::set<uint64_t> memory;           // Portable too.
};

class Stepper {
 public:
  Stepper(tasks::World& world, tasks::Task& task) : world_(world), task_(task) {}

  bool pause_all();
  void resume_all();
  [[nodiscard]] bool holds_all() const { return paused_.size() == task_.crew.size(); }

  // Takes one step at least. False if it has not arrived after as many as a short loop has, has
  // left the program's code, or has come to an instruction that cannot be stepped over.
  bool run_until(tasks::Twin& twin, const std::function<bool()>& has_arrived,
                 Footprint* footprint = nullptr);
  bool run_to(tasks::Twin& twin, uint64_t instruction, Footprint* footprint = nullptr);

  static constexpr int kLongestLoop = 1000;  // Instructions.

 private:
  bool step(tasks::Twin& twin);

  tasks::World& world_;
  tasks::Task& task_;
  tasks::Crew paused_;
};

}  // namespace tandem::monitor
