// Runs a command under tandem, or natively, and collects all that came of it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/platform/base/error.h"
#include "tests/harness/process.h"

namespace tandem::test {

// The command for a program of tests/fixtures/.
Command fixture(const std::string& name, const Command& arguments = {});
Command shell(const std::string& script);
std::string source_file(std::string_view path);
std::string built_file(std::string_view path);

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
  std::string event_lines;
  std::string stats_text;

  // All events, or those of one kind.
  [[nodiscard]] std::vector<nlohmann::json> events(std::string_view kind = {}) const;
  [[nodiscard]] nlohmann::json stats() const;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

class Background;

class Tandem {
 public:
  // Runs commands without tandem. TANDEM_TEST_NATIVE=1 does that to every run, which tells a broken
  // test from a broken monitor.
  static Tandem native();

  Tandem& policy(const std::string& name) { return option("--policy", name); }
  Tandem& replicas(int count) { return option("--replicas", std::to_string(count)); }
  Tandem& config(const std::string& file) { return option("-c", file); }
  Tandem& option(const std::string& name, const std::string& value);
  // The working directory; without this, each run gets an empty one.
  Tandem& in(const Scratch& directory);
  Tandem& time_limit(Duration limit);
  // As the user nobody, if the test is root.
  Tandem& unprivileged();
  // With a network that has only loopback, and System V objects of its own, if the test is root.
  Tandem& isolated();

  [[nodiscard]] Outcome run(const Command& command, std::string_view input = {}) const;
  [[nodiscard]] Background start(const Command& command) const;

 private:
  friend class Background;

  [[nodiscard]] Command command_line(Command command, const Scratch& logs) const;

  Command options_;
  std::string directory_;
  Duration time_limit_ = 60s;
  bool native_ = false;
  bool unprivileged_ = false;
  bool isolated_ = false;
};

// A run that goes on while the test acts on it.
class Background {
 public:
  Background(const Tandem& tandem, const Command& command);

  // The pid of tandem itself.
  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  // Real pids, leader first.
  [[nodiscard]] std::vector<pid_t> replicas();
  void send(std::string_view input) const { process_.send(input); }
  void signal(int number) const;

  // Both throw if the run ends or time runs out first.
  void await(std::string_view what, const std::function<bool()>& condition);
  void await_output(std::string_view text);

  [[nodiscard]] Outcome so_far() const;
  // Closes the program's input and waits for the end.
  Outcome finish();

 private:
  Scratch logs_;
  Scratch directory_;
  Duration time_limit_;
  Process process_;
};

}  // namespace tandem::test
