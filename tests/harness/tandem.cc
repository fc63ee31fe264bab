#include "tests/harness/tandem.h"

#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

namespace tandem::test {
namespace {

void append(Command& command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
}

bool all_runs_are_native() {
  const char* value = std::getenv("TANDEM_TEST_NATIVE");
  return value != nullptr && std::string_view(value) == "1";
}

std::string_view tail(std::string_view text) {
  constexpr size_t kShownBytes = 8000;
  return text.substr(text.size() - std::min(text.size(), kShownBytes));
}

}  // namespace

std::string source_file(std::string_view path) {
  return std::filesystem::path(TANDEM_SOURCE_DIR) / path;
}

std::string built_file(std::string_view path) {
  return std::filesystem::path(TANDEM_BUILD_DIR) / path;
}

Command fixture(const std::string& name, const Command& arguments) {
  Command command{built_file("fixtures/" + name)};
  append(command, arguments);
  return command;
}

Command shell(const std::string& script) { return {"bash", "-euo", "pipefail", "-c", script}; }

std::vector<nlohmann::json> Outcome::events(std::string_view kind) const {
  std::vector<nlohmann::json> events;
  std::istringstream lines(event_lines);
  // A last line without its newline is still being written.
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    auto event = nlohmann::json::parse(line);
    if (kind.empty() || event.at("event").get<std::string>() == kind) {
      events.push_back(std::move(event));
    }
  }
  return events;
}

nlohmann::json Outcome::stats() const { return nlohmann::json::parse(stats_text); }

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\n--- out\n"
                << tail(outcome.out) << "--- err\n"
                << tail(outcome.err) << "--- events\n"
                << tail(outcome.event_lines);
}

Tandem Tandem::native() {
  Tandem tandem;
  tandem.native_ = true;
  return tandem;
}

Tandem& Tandem::option(const std::string& name, const std::string& value) {
  append(options_, {name, value});
  return *this;
}

Tandem& Tandem::in(const Scratch& directory) {
  directory_ = directory.path();
  return *this;
}

Tandem& Tandem::time_limit(Duration limit) {
  time_limit_ = limit;
  return *this;
}

Tandem& Tandem::unprivileged() {
  unprivileged_ = geteuid() == 0;
  return *this;
}

Tandem& Tandem::isolated() {
  isolated_ = geteuid() == 0;
  return *this;
}

Outcome Tandem::run(const Command& command, std::string_view input) const {
  Background background = start(command);
  background.send(input);
  return background.finish();
}

Background Tandem::start(const Command& command) const { return {*this, command}; }

Command Tandem::command_line(Command command, const Scratch& logs) const {
  // The build folder may be closed to other users.
  const auto reachable = [&](const std::string& program) {
    return unprivileged_ && program.starts_with(TANDEM_BUILD_DIR) ? logs.copy(program) : program;
  };
  Command line;
  if (isolated_)
    line = {"unshare", "--net", "--ipc", "sh", "-c", R"(busybox ip link set lo up && exec "$@")",
            "sh"};
  if (unprivileged_)
    append(line,
           {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=keep"});
  if (!native_ && !all_runs_are_native()) {
    append(line, {reachable(built_file("bin/tandem")), "run"});
    append(line, {"--events", logs / "events", "--stats", logs / "stats"});
    append(line, options_);
    line.emplace_back("--");
  }
  if (!command.empty()) command.front() = reachable(command.front());
  append(line, command);
  return line;
}

Background::Background(const Tandem& tandem, const Command& command)
    : time_limit_(tandem.time_limit_),
      process_(tandem.command_line(command, logs_),
               tandem.directory_.empty() ? directory_.path() : tandem.directory_, logs_) {}

std::vector<pid_t> Background::replicas() {
  if (all_runs_are_native()) return {pid()};
  await("the start event", [this] { return !so_far().events("start").empty(); });
  return so_far().events("start").front().at("replicas");
}

void Background::signal(int number) const { checked(kill(pid(), number), "send a signal"); }

void Background::await(std::string_view what, const std::function<bool()>& condition) {
  bool holds = false;
  eventually([&] {
    const bool ended = process_.has_ended();
    holds = condition();
    return holds || ended;
  });
  if (holds) return;
  Outcome outcome = so_far();
  outcome.status = process_.has_ended() ? process_.wait(0s) : -1;
  std::ostringstream message;
  message << "waited in vain for " << what << ": " << outcome;
  throw Error(message.str());
}

void Background::await_output(std::string_view text) {
  await(text, [&] { return logs_.read("out").find(text) != std::string::npos; });
}

Outcome Background::so_far() const {
  return {.out = logs_.read("out"),
          .err = logs_.read("err"),
          .event_lines = logs_.read("events"),
          .stats_text = logs_.read("stats")};
}

Outcome Background::finish() {
  process_.close_input();
  const int status = process_.wait(time_limit_);
  Outcome outcome = so_far();
  outcome.status = status;
  return outcome;
}

}  // namespace tandem::test
