// The results of scenarios by policy, for people and for programs. All of it is printable ASCII.
#pragma once

#include <string>
#include <vector>

#include "ghumvee/front/redteam/trial.h"

namespace tandem::redteam {

struct Cell {
  std::string policy;
  Result result;
  Grade expected = Grade::Prevented;

  [[nodiscard]] bool is_unexpected() const;
};

struct Row {
  const Scenario* scenario = nullptr;
  std::vector<Cell> cells;  // By policy.
};

struct Matrix {
  std::vector<std::string> policies;
  bool has_keys = true;
  std::vector<Row> rows;

  [[nodiscard]] size_t unexpected() const;
};

std::string as_text(const Matrix& matrix);
std::string as_json(const Matrix& matrix);
std::string as_junit(const Matrix& matrix);

}  // namespace tandem::redteam
