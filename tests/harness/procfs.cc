#include "tests/harness/procfs.h"

#include <fmt/core.h>

#include <cctype>
#include <sstream>

#include "ghumvee/platform/base/error.h"
#include "tests/harness/scratch.h"

namespace tandem::test {
namespace {

struct Stat {
  std::string name;
  char state = 'X';
  pid_t parent = 0;
  int exit_signal = 0;
};

Stat stat_of(pid_t pid) {
  const std::string line = read_file(fmt::format("/proc/{}/stat", pid));
  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  if (close == std::string::npos) return {};
  Stat stat{.name = line.substr(open + 1, close - open - 1)};
  std::istringstream fields(line.substr(close + 1));
  fields >> stat.state >> stat.parent;
  constexpr int kFieldsBetween = 33;
  std::string skipped;
  for (int left = kFieldsBetween; left > 0; --left) fields >> skipped;
  fields >> stat.exit_signal;
  return stat;
}

std::string first_line_of(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::vector<Mapping> mappings_of(pid_t pid) {
  std::vector<Mapping> mappings;
  std::istringstream lines(read_file(fmt::format("/proc/{}/maps", pid)));
  for (std::string line; std::getline(lines, line);) {
    Mapping& mapping = mappings.emplace_back();
    std::istringstream fields(line);
    char dash = 0;
    std::string skipped;
    fields >> std::hex >> mapping.start >> dash >> mapping.end;
    fields >> skipped >> skipped >> skipped >> skipped >> std::ws;
    std::getline(fields, mapping.name);
  }
  return mappings;
}

uint64_t start_of_executable(pid_t pid, const std::string& name) {
  for (const Mapping& mapping : mappings_of(pid)) {
    if (mapping.name.ends_with("/" + name)) return mapping.start;
  }
  throw Error("the fixture is not mapped in replica " + std::to_string(pid));
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name.front()) == 0) continue;
    const pid_t pid = std::stoi(name);
    if (stat_of(pid).parent == parent) children.push_back(pid);
  }
  return children;
}

bool is_running(pid_t pid) {
  const char state = stat_of(pid).state;
  return state != 'X' && state != 'Z';
}

bool signals_its_end(pid_t pid) { return stat_of(pid).exit_signal != 0; }

std::string name_of(pid_t pid) { return stat_of(pid).name; }

long peak_memory_kib(pid_t pid) {
  constexpr std::string_view kLabel = "VmHWM:";
  const std::string status = read_file(fmt::format("/proc/{}/status", pid));
  return std::stol(status.substr(status.find(kLabel) + kLabel.size()));
}

std::string describe_threads(pid_t pid) {
  std::string lines;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", pid), error), end;
       thread != end; thread.increment(error)) {
    const pid_t tid = std::stoi(thread->path().filename());
    const Stat stat = stat_of(tid);
    lines += fmt::format("{}/{} ({}) {} wchan [{}] schedstat [{}] syscall [{}]\n", pid, tid,
                         stat.name, stat.state, first_line_of(thread->path() / "wchan"),
                         first_line_of(thread->path() / "schedstat"),
                         first_line_of(thread->path() / "syscall"));
  }
  for (const pid_t child : children_of(pid)) lines += describe_threads(child);
  return lines;
}

}  // namespace tandem::test
