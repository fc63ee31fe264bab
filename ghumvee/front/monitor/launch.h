#pragma once

#include <csignal>

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// What tandem was started with, and the program must be too.
struct Inheritance {
  sigset_t signal_mask;
  tasks::SignalActions actions;
  std::vector<std::string> pid_variables{};  // They name the process that they are meant for.
};

// Starts the command in every replica, and returns its task stopped at the end of exec.
tasks::Task& launch(tasks::World& world, const Inheritance& inheritance);

// So that the program's closing of a descriptor is seen at its other end.
void drop_inherited_descriptors();

}  // namespace tandem::monitor
