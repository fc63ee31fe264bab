#pragma once

namespace tandem::config {

struct ThreadOptions {
  bool are_parallel = false;
  // Shared memory does not make processes one domain.
  bool has_independent_processes = false;
};

}  // namespace tandem::config
