#pragma once

#include <functional>
#include <string>

namespace tandem::doctor {

struct Attempt {
  int status = 0;  // As wait gives it.
  std::string errors;
};

// Runs `action` in a child, which exits with its result. Whatever that starts is killed in the end,
// or after a time limit.
Attempt try_in_child(const std::function<int()>& action);

}  // namespace tandem::doctor
