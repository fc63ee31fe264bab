// Where reports go. No failure to write one ever stops the run, and no reader can hold it up.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::report {

// Texts on their way to a place that may not take them at once.
class Backlog {
 public:
  // Takes what it can from the front of `rest` without waiting, and returns 0 or an errno.
  using Writer = std::function<int(std::string_view& rest)>;

  // The first failure to write is reported on standard error, unless `name` is empty.
  Backlog(std::string name, Writer writer) : name_(std::move(name)), writer_(std::move(writer)) {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  // Waits a little for a slow reader.
  ~Backlog();

  // A text is lost only if too much is waiting already.
  void add(std::string text);
  void flush();
  // Call this when the writer has a new file, so that a half-written text is written whole.
  void start_over();

  [[nodiscard]] bool is_empty() const { return texts_.empty(); }
  [[nodiscard]] uint64_t lost() const { return lost_; }

 private:
  int write_waiting();
  void complain(std::string_view cause);

  std::string name_;
  Writer writer_;
  std::deque<std::string> texts_;
  size_t bytes_ = 0;
  size_t written_ = 0;  // Of the first text.
  uint64_t lost_ = 0;
  bool has_complained_ = false;
};

// Writes to standard error, with "tandem:" before each line.
void say(const std::vector<std::string>& lines);
// Writes what standard error would not take earlier.
void flush_sayings();

class OutputFile {
 public:
  enum class Mode : uint8_t { Append, Replace };

  // With an empty path it discards everything. Throws Error if the file cannot be opened.
  OutputFile(std::string_view purpose, std::string path, Mode mode);

  // One write, so that the lines of several writers do not mix.
  void write_line(std::string_view line);
  // Opens the path again after a rotation. If that fails, it throws Error and keeps the old file.
  void reopen();
  Backlog& backlog() { return backlog_; }

 private:
  [[nodiscard]] UniqueFd opened(int flags) const;

  std::string path_;
  std::string name_;
  Mode mode_;
  UniqueFd fd_;
  Backlog backlog_;
};

}  // namespace tandem::report
