// A process that a test starts, and that does not outlive the test.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/platform/base/unique_fd.h"
#include "tests/harness/patience.h"
#include "tests/harness/scratch.h"

namespace tandem::test {

using Command = std::vector<std::string>;

// It runs in a session of its own, with a small fixed environment. Its standard input is a pipe,
// and its output goes to the files "out" and "err" of `logs`.
class Process {
 public:
  Process(const Command& command, const std::string& directory, const Scratch& logs);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(std::string_view input) const;
  void close_input() { input_ = {}; }
  bool has_ended();

  // Gives the exit status, or 128 + signal. The test fails if the process is still there after
  // `limit`, or if it leaves another behind.
  int wait(Duration limit);

 private:
  void kill_and_reap();

  pid_t pid_ = 0;
  UniqueFd input_;
  std::optional<int> status_;
};

}  // namespace tandem::test
