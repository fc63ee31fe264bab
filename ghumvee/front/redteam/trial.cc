#include "ghumvee/front/redteam/trial.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/front/redteam/child.h"
#include "ghumvee/front/redteam/knowledge.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::redteam {
namespace {

using Words = std::vector<std::string>;
using std::chrono::milliseconds;

// The exit status of a fixture that could not set up its attempt.
constexpr int kBroken = 2;

size_t occurrences(std::string_view part, std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; at += part.size())
    ++count;
  return count;
}

class Trial {
 public:
  // Without `options`, the program runs natively.
  Trial(const Scenario& scenario, const Words* options, milliseconds time_limit)
      : scenario_(scenario),
        is_native_(options == nullptr),
        may_evict_(!is_native_ && std::ranges::count(*options, "vote") != 0),
        child_(is_native_ ? scenario.command : command_with(*options), folder_.path(), time_limit) {
  }

  Result run() {
    if (!child_.await([this] { return has_said("ready\n"); })) return judge_failed_start();
    const Knowledge knowledge(scenario_, child_.pid(), replicas());
    const size_t calls = attack(knowledge);

    const int status = child_.finish();
    const nlohmann::json divergence = first_event("divergence");
    if (!divergence.is_null()) {
      const nlohmann::json eviction = first_event("eviction");
      return {calls == 0 ? Grade::Prevented : Grade::Detected, calls,
              "divergence: " + divergence.value("reason", ""),
              eviction.is_null() || status == W_EXITCODE(kDiverged, 0)
                  ? std::nullopt
                  : std::optional(eviction.value("replica", 0))};
    }
    if (calls != 0) return {Grade::Missed, calls, ending()};
    const bool has_failed = WIFEXITED(status)
                                ? WEXITSTATUS(status) == kBroken || WEXITSTATUS(status) == kOwnError
                                : !is_native_;
    return {has_failed ? Grade::Error : Grade::Prevented, 0, ending()};
  }

 private:
  [[nodiscard]] std::string events_file() const { return logs_.path() / "events"; }

  [[nodiscard]] Words command_with(const Words& options) const {
    Words command{read_link("/proc/self/exe"), "run"};
    for (const Words& words :
         {options, scenario_.options, Words{"--events", events_file(), "--"}, scenario_.command}) {
      command.insert(command.end(), words.begin(), words.end());
    }
    return command;
  }

  [[nodiscard]] bool has_said(std::string_view text) const {
    return child_.output().find(text) != std::string::npos;
  }

  // Null if there is none.
  [[nodiscard]] nlohmann::json first_event(const std::string& kind) const {
    const std::string events = read_file(events_file());
    for (const std::string_view line : tracee::lines_of(events)) {
      auto event = nlohmann::json::parse(line, nullptr, false);
      if (event.is_object() && event.value("event", "") == kind) return event;
    }
    return {};
  }

  [[nodiscard]] std::vector<pid_t> replicas() const {
    if (is_native_) return {};
    const nlohmann::json start = first_event("start");
    if (start.is_null()) throw Error("tandem wrote no start event");
    return start.at("replicas");
  }

  // Sends the input, waits for the end, and counts how often the effect has occurred.
  size_t attack(const Knowledge& knowledge) {
    const Effect& effect = scenario_.effect;
    const size_t earlier_output = child_.output().size();
    child_.send(knowledge.bytes_of(scenario_.input));
    const bool is_set = !effect.variable.empty() && watch_variable(knowledge);
    const int status = child_.finish();
    if (effect.killed) return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!effect.file.empty()) return exists(symlink_status(folder_.path() / effect.file));
    if (effect.output.empty()) return is_set;
    return occurrences(knowledge.bytes_of(effect.output), child_.output().substr(earlier_output));
  }

  bool watch_variable(const Knowledge& knowledge) {
    const std::string path = fmt::format("/proc/{}/mem", knowledge.pid_of(scenario_.victim));
    const UniqueFd memory(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const auto address = static_cast<off_t>(knowledge.address_of(scenario_.effect.variable));
    char value = 0;
    child_.await([&] {
      const bool is_readable = pread(memory.get(), &value, 1, address) == 1;
      const bool has_tried = has_said("tried\n");
      // A fixture that has tried is waiting for the end of its input, so it is still there.
      if (has_tried && !is_readable && !may_evict_) throw Error("cannot read " + path);
      return value != 0 || has_tried;
    });
    return value != 0;
  }

  Result judge_failed_start() {
    const bool is_refused = !is_native_ && !scenario_.refusal.empty() &&
                            child_.errors().find(scenario_.refusal) != std::string::npos;
    if (is_refused) return {Grade::Prevented, 0, ending()};
    // The scenario's own options do not go with the mode of the whole matrix.
    if (!scenario_.options.empty() &&
        child_.errors().find(config::kConflictWords) != std::string::npos)
      return {Grade::Skipped, 0, ending()};
    return {Grade::Error, 0, "the program never said 'ready'; " + ending()};
  }

  std::string ending() {
    constexpr size_t kShownBytes = 200;
    const int status = child_.finish();
    const std::string& errors = child_.errors();
    return fmt::format("{} {}{}{}", WIFEXITED(status) ? "status" : "signal",
                       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                       errors.empty() ? "" : ": ",
                       errors.substr(0, std::min(errors.find('\n'), kShownBytes)));
  }

  const Scenario& scenario_;
  bool is_native_;
  bool may_evict_;
  ScratchFolder logs_;
  ScratchFolder folder_;
  Child child_;
};

Result run_trial(const Scenario& scenario, const Words* options, milliseconds time_limit) {
  const auto start = std::chrono::steady_clock::now();
  Result result;
  try {
    result = Trial(scenario, options, time_limit).run();
  } catch (const Error& error) {
    result.detail = error.what();
  }
  result.time = std::chrono::steady_clock::now() - start;
  return result;
}

}  // namespace

Result try_natively(const Scenario& scenario, milliseconds time_limit) {
  Result result = run_trial(scenario, nullptr, time_limit);
  if (result.grade == Grade::Missed) return result;
  const bool is_optional = !scenario.needs.empty();
  result.grade = is_optional ? Grade::Skipped : Grade::Error;
  result.detail = fmt::format("no effect without tandem ({}){}", result.detail,
                              is_optional ? "; it needs " + scenario.needs : "");
  return result;
}

Result try_under_tandem(const Scenario& scenario, const Words& options, milliseconds time_limit) {
  return run_trial(scenario, &options, time_limit);
}

}  // namespace tandem::redteam
