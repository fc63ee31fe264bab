// The calls by which a program can do what another call does.
#pragma once

#include <vector>

#include "broker/row.h"

namespace tandem::policies {

struct Twin {
  const broker::Row* row;
  // It does more than the other, so it matters only to an author who protects certain files.
  bool only_for_paths = false;
};

// Without those that tandem refuses under every policy.
std::vector<Twin> twins_of(const broker::Row& row);

}  // namespace tandem::policies
