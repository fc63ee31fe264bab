// Where reports go. No failure to write one ever stops the run.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/base/unique_fd.h"

namespace tandem::report {

// Writes to standard error, with "tandem:" before each line.
void say(const std::vector<std::string>& lines);

class OutputFile {
 public:
  enum class Mode : uint8_t { Append, Replace };

  // With an empty path it discards everything. Throws Error if the file cannot be opened.
  OutputFile(std::string_view purpose, const std::string& path, Mode mode);

  // One write, so that the lines of several writers do not mix. The first failure is said.
  void write_line(std::string_view line);

 private:
  std::string name_;
  UniqueFd fd_;
  bool has_failed_ = false;
  bool is_mid_line_ = false;
};

}  // namespace tandem::report
