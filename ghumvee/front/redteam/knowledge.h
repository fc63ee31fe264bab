// What the attacker of a scenario is told: the layout of one replica, and the pids of the run.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "ghumvee/front/redteam/scenario.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::redteam {

class Knowledge {
 public:
  // `started` is tandem, with these replicas, or else the program itself.
  Knowledge(const Scenario& scenario, pid_t started, std::vector<pid_t> replicas);

  [[nodiscard]] pid_t pid_of(Party party) const;
  [[nodiscard]] uint64_t address_of(const std::string& symbol) const;
  [[nodiscard]] std::string bytes_of(const std::vector<Piece>& pieces) const;

 private:
  [[nodiscard]] uint64_t value_of(const Piece& piece) const;
  [[nodiscard]] uint64_t address_of(MonitorPart part) const;
  [[nodiscard]] broker::Span mapped_part(broker::Span zone) const;

  std::string program_;
  pid_t started_;
  std::vector<pid_t> replicas_;
  std::vector<tracee::MapsLine> mappings_;  // The victim's.
};

}  // namespace tandem::redteam
