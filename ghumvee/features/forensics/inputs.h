// What a process has read lately. The stream still holds that, so it costs nothing to keep.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::forensics {

// What one descriptor has stood for, from its making to its close.
struct Source {
  std::optional<int> open_as{};  // Its number now, unless it has been closed.
  std::optional<IpEndpoint> accepted_from{};
  bool was_accepted = false;
  std::optional<uint64_t> answered_in{};  // The round of the first output after the latest input.
};

struct Input {
  std::shared_ptr<Source> source;
  int descriptor = 0;
  bool is_socket = false;
  bool is_tasks_own = false;
  std::string bytes{};
  std::optional<IpEndpoint> sender{};  // Of a datagram.
  uint64_t round = 0;                  // How often the task had polled before.
};

struct Inputs {
  // The program has not yet answered it and then waited for more.
  [[nodiscard]] bool is_pending(const Input& input) const {
    return input.source->answered_in.value_or(round) == round;
  }

  std::vector<Input> latest_first;
  uint64_t round = 0;
  bool are_all = false;              // Since the process began.
  std::shared_ptr<Source> target{};  // Of the call at which the replicas have parted.
};

// The replicas have parted at `position` of the task's stream, perhaps in a write to `target`.
Inputs inputs_before(const tasks::Task& task, uint64_t position, std::optional<int> target);

}  // namespace tandem::forensics
