// A seccomp filter in classic BPF.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <span>

namespace tandem::filters {

struct Verdict {
  // The kernel takes the lowest action, as a signed number.
  [[nodiscard]] int32_t action() const {
    return static_cast<int32_t>(value & SECCOMP_RET_ACTION_FULL);
  }
  [[nodiscard]] bool is(uint32_t wanted) const { return action() == static_cast<int32_t>(wanted); }
  [[nodiscard]] bool lets_run() const { return is(SECCOMP_RET_ALLOW) || is(SECCOMP_RET_LOG); }

  uint32_t value = SECCOMP_RET_ALLOW;
  bool has_read_arguments = false;  // Otherwise every call of this number gets it.
};

// Whether the kernel would take it. Throws Error if that cannot be found out.
bool is_valid(std::span<const sock_filter> program);
// For a valid program.
Verdict run(std::span<const sock_filter> program, const seccomp_data& call);

}  // namespace tandem::filters
