// Failures that end tandem, and the exit statuses that report them.
#pragma once

#include <sys/wait.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tandem {

inline constexpr int kDiverged = 121;
inline constexpr int kOwnError = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;
inline constexpr int kKilledBySignal = 128;  // Plus the signal.

// What a shell makes of a status as wait gives it.
inline int exit_status_for(int status) {
  return WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
}

// Its text is printed after "tandem: ".
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = kOwnError)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// Throws an Error that reads "cannot <action>: <what errno says>".
[[noreturn]] inline void throw_errno(std::string_view action) {
  const std::string cause = std::strerror(errno);
  throw Error("cannot " + std::string(action) + ": " + cause);
}

template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw_errno(action);
  return result;
}

// For a step in the life of `what` that tandem's own logic rules out.
inline void expect_state(bool holds, std::string_view what) {
  if (!holds)
    throw Error(std::string(what) + " is in a state that it cannot be in; this is a bug in tandem");
}

}  // namespace tandem
