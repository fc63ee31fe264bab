// The stack that exec leaves: arguments, environment and the auxiliary vector.
#pragma once

#include <sys/prctl.h>

#include <functional>
#include <vector>

#include "ghumvee/core/space/crew.h"

namespace tandem::space {

class InitialStack {
 public:
  // All replicas get the leader's stack, so that they agree on AT_RANDOM and on every alignment.
  InitialStack(Twin& leader, uint64_t end);

  [[nodiscard]] broker::Span span() const { return {start_, words_.size() * sizeof(uint64_t)}; }
  [[nodiscard]] uint64_t auxiliary(uint64_t type) const;
  [[nodiscard]] broker::Span auxiliary_vector() const;  // In the leader's original.

  using Relocation = std::function<uint64_t(uint64_t)>;
  [[nodiscard]] std::vector<uint64_t> relocated(const Relocation& relocate) const;
  // For `ps`, and for the auxiliary vector by which gdb finds the program in a core file.
  [[nodiscard]] prctl_mm_map description(broker::Span code, uint64_t heap,
                                         const Relocation& relocate) const;

 private:
  uint64_t start_;
  std::vector<uint64_t> words_;
  size_t environment_at_ = 0;
  size_t auxiliary_at_ = 0;
  size_t auxiliary_end_ = 0;
};

bool is_auxiliary_address(uint64_t type);

}  // namespace tandem::space
