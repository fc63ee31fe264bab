// Finds addresses where they do not belong: in another replica, in an input, or in output.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::forensics {

class Addresses {
 public:
  explicit Addresses(tasks::Task& task);

  // One that a twin has faulted on, or has given to the kernel.
  [[nodiscard]] std::optional<report::ForeignAddress> met_by_twin() const;
  // The first that these bytes hold as a program would store it.
  [[nodiscard]] std::optional<report::ForeignAddress> find_in(std::string_view bytes) const;
  // Whether the outputs differ where each replica has spelled an address of its own.
  [[nodiscard]] bool are_leaked(const report::Divergence& divergence) const;

 private:
  [[nodiscard]] bool is_valid_in(uint32_t replica, uint64_t address) const;
  [[nodiscard]] report::ForeignAddress described(uint64_t address, const tasks::Twin& owner) const;
  [[nodiscard]] std::optional<report::ForeignAddress> foreign_to(const tasks::Twin& twin,
                                                                 uint64_t address) const;
  [[nodiscard]] std::optional<report::ForeignAddress> meant_by_low_bytes(const tasks::Twin& twin,
                                                                         uint64_t address) const;
  [[nodiscard]] std::optional<report::ForeignAddress> at_fault(tasks::Twin& twin) const;
  [[nodiscard]] std::optional<report::ForeignAddress> in_call(const tasks::Twin& twin) const;

  tasks::Task& task_;
  tasks::PerReplica<std::vector<broker::Span>> mappings_;  // In ascending order.
};

// Where the bytes spell this address, or one shortly before it to which the program may have added.
std::optional<size_t> offset_of(uint64_t address, std::string_view bytes);

}  // namespace tandem::forensics
