// What the attacker of a scenario is told: the layout of one replica and the pids of the run, and
// what it has captured.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "ghumvee/front/redteam/piece.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::redteam {

class Knowledge {
 public:
  // `started` is tandem, with these replicas, or else the program itself.
  Knowledge(Party victim, pid_t started, std::vector<pid_t> replicas);

  // Reads its layout again, since it may have loaded a library. That of a dead victim is kept.
  void look_at_victim();
  // Throws Error if `bytes` are not in that notation.
  void capture(const std::string& name, const std::string& bytes, Notation notation);

  [[nodiscard]] pid_t pid_of(Party party) const;
  [[nodiscard]] uint64_t address_of(const std::string& symbol,
                                    const std::string& library = "") const;
  // False if the pieces use a value that has not been captured.
  [[nodiscard]] bool knows(const std::vector<Piece>& pieces) const;
  [[nodiscard]] std::string bytes_of(const std::vector<Piece>& pieces) const;

 private:
  [[nodiscard]] std::string bytes_of(const Piece& piece) const;
  [[nodiscard]] uint64_t value_of(const Piece& piece) const;
  [[nodiscard]] uint64_t source_of(const Piece& piece) const;
  [[nodiscard]] uint64_t address_of(MonitorPart part) const;
  [[nodiscard]] broker::Span mapped_part(broker::Span zone) const;

  Party victim_;
  pid_t started_;
  std::vector<pid_t> replicas_;
  std::string program_;
  std::vector<tracee::MapsLine> mappings_;
  std::map<std::string, std::string> captured_;  // A number is kept as its bytes.
};

}  // namespace tandem::redteam
