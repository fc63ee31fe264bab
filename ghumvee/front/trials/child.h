// One run of a program, within a time limit.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/front/trials/channel.h"

namespace tandem::trials {

// Thrown in place of dying from a signal, so that the run in progress is cleared away.
struct Interrupted {
  int signal = 0;
};

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The destructor kills it, but not what it has started: see Descendants.
class Child {
 public:
  // A fixture has one socket as its standard input and output, so that policies treat it as a
  // client's. A server has no input, and writes to pipes, which it can open again as /dev/stderr.
  enum class Kind : uint8_t { Fixture, Server };

  // Call this once, before any Child or ScratchFolder exists.
  static void prepare_parent();

  Child(const std::vector<std::string>& command, Kind kind, const std::filesystem::path& folder,
        std::chrono::milliseconds time_limit);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] Channel& output() { return output_; }
  [[nodiscard]] const std::string& errors() const { return errors_.received(); }
  // As waitpid gives it, once `collect` has seen the end.
  [[nodiscard]] std::optional<int> status() const { return status_; }
  // Does nothing once the child has ended.
  void send_signal(int signal) const;
  // In place of the time limit so far.
  void allow(std::chrono::milliseconds time) {
    deadline_ = std::chrono::steady_clock::now() + time;
  }

  // Takes its output, and notes its end. It does not wait.
  void collect();
  // False if the child ends first. This and `finish` throw Error when the time is up.
  bool await(const std::function<bool()>& condition);
  // Ends the input, and returns the status as waitpid gives it.
  int finish();

 private:
  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = 0;
  std::optional<int> status_;
  Channel output_;
  Channel errors_;
};

}  // namespace tandem::trials
