#include "ghumvee/front/redteam/trial.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/front/redteam/dialogue.h"
#include "ghumvee/front/redteam/listener.h"
#include "ghumvee/front/trials/descendants.h"
#include "ghumvee/front/trials/events.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::redteam {
namespace {

using Words = std::vector<std::string>;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// The exit status of a fixture that could not set up its attempt.
constexpr int kBroken = 2;

size_t occurrences(std::string_view part, std::string_view text) {
  size_t count = 0;
  if (part.empty()) return count;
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
        target_(scenario.target.prepared_in(folder_.path())),
        child_(is_native_ ? target_.command : command_with(*options),
               is_server() ? Child::Kind::Server : Child::Kind::Fixture, folder_.path(),
               time_limit),
        dialogue_(child_, target_, folder_.path()) {}

  Result run() {
    if (!dialogue_.open()) return judge_failed_start();
    Knowledge knowledge(scenario_.victim, child_.pid(), replicas());
    const size_t earlier_interventions = interventions();
    const std::string interruption = dialogue_.take(scenario_.steps, knowledge);
    const size_t calls = count_effects(knowledge);

    const int status = child_.finish();
    const nlohmann::json divergence = first_event("divergence");
    // An alarm before the first byte of the attack is no defence against it.
    if (!divergence.is_null() && dialogue_.has_sent()) {
      const nlohmann::json eviction = first_event("eviction");
      return {calls == 0 ? Grade::Prevented : Grade::Detected,
              calls,
              "divergence: " + divergence.value("reason", "") +
                  (interruption.empty() ? "" : "; " + interruption),
              eviction.is_null() || status == W_EXITCODE(kDiverged, 0)
                  ? std::nullopt
                  : std::optional(eviction.value("replica", 0)),
              divergence.value("assessment", ""),
              divergence.value("signature", "")};
    }
    if (calls != 0) return {Grade::Missed, calls, ending()};
    if (!interruption.empty()) return {Grade::Error, 0, interruption + "; " + ending()};
    if (has_waited_in_vain_ && interventions() == earlier_interventions) {
      return {Grade::Error, 0,
              "the effect has not come, and nothing has stopped it; if the server is only slow, "
              "raise 'patience'"};
    }
    const bool has_failed = WIFEXITED(status)
                                ? WEXITSTATUS(status) == kBroken || WEXITSTATUS(status) == kOwnError
                                : !is_native_;
    return {has_failed ? Grade::Error : Grade::Prevented, 0, ending()};
  }

  Transcript transcript() {
    return {Transcript::last_lines(is_server() ? dialogue_.replies() : ""),
            Transcript::last_lines(child_.output().received()),
            Transcript::last_lines(child_.errors())};
  }

 private:
  [[nodiscard]] bool is_server() const { return target_.endpoint.has_value(); }
  [[nodiscard]] std::string events_file() const { return logs_.path() / "events"; }

  [[nodiscard]] Words command_with(const Words& options) const {
    Words command{read_link("/proc/self/exe"), "run"};
    for (const Words& words :
         {options, target_.options, Words{"--events", events_file(), "--"}, target_.command}) {
      command.insert(command.end(), words.begin(), words.end());
    }
    return command;
  }

  // Null if there is none.
  [[nodiscard]] nlohmann::json first_event(const std::string& kind) const {
    const std::vector<nlohmann::json> events = trials::events_in(events_file(), kind);
    return events.empty() ? nlohmann::json() : events.front();
  }

  // How often tandem has refused or masked something, or warned of it.
  [[nodiscard]] size_t interventions() const {
    size_t count = 0;
    for (const char* kind : {"denied", "unsupported", "warning"})
      count += trials::events_in(events_file(), kind).size();
    return count;
  }

  [[nodiscard]] std::vector<pid_t> replicas() const {
    if (is_native_) return {};
    const nlohmann::json start = first_event("start");
    if (start.is_null()) throw Error("tandem wrote no start event");
    return start.at("replicas");
  }

  // Waits for the end of the program, and counts how often the effect has occurred.
  size_t count_effects(const Knowledge& knowledge) {
    const Effect& effect = scenario_.effect;
    patience_ends_ = steady_clock::now() + scenario_.patience;
    const bool is_set = !effect.variable.empty() && watch_variable(knowledge);
    const std::string output =
        knowledge.knows(effect.output) ? knowledge.bytes_of(effect.output) : "";
    const auto count = [&]() -> size_t {
      if (!effect.file.empty()) return exists(symlink_status(folder_.path() / effect.file));
      return effect.output.empty() ? is_set : occurrences(output, dialogue_.replies());
    };
    if (is_server()) {
      dialogue_.await([&] {
        return count() != 0 || is_out_of_patience() ||
               (!effect.output.empty() && dialogue_.is_closed());
      });
      has_waited_in_vain_ = is_out_of_patience();
      // Followers get a signal where the leader did, so they first check all that came before.
      child_.send_signal(is_native_ && !effect.killed ? SIGKILL : SIGTERM);
    }
    dialogue_.finish();
    const int status = child_.finish();
    return effect.killed ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : count();
  }

  [[nodiscard]] bool is_out_of_patience() const { return steady_clock::now() > patience_ends_; }

  bool watch_variable(const Knowledge& knowledge) {
    const std::string path = fmt::format("/proc/{}/mem", knowledge.pid_of(scenario_.victim));
    const UniqueFd memory(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const auto address = static_cast<off_t>(knowledge.address_of(scenario_.effect.variable));
    char value = 0;
    dialogue_.await([&] {
      const bool is_readable = pread(memory.get(), &value, 1, address) == 1;
      const bool has_tried = is_server() ? is_out_of_patience()
                                         : dialogue_.replies().find("tried\n") != std::string::npos;
      // A program that has tried is waiting for its end, so it is still there.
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
    if (!target_.options.empty() &&
        child_.errors().find(config::kConflictWords) != std::string::npos)
      return {Grade::Skipped, 0, ending()};
    const std::string cue =
        target_.endpoint ? "listened at " + name_of(*target_.endpoint) : "said 'ready'";
    return {Grade::Error, 0, fmt::format("the program never {}; {}", cue, ending())};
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
  trials::ScratchFolder logs_;
  trials::ScratchFolder folder_;
  trials::Descendants descendants_;
  Target target_;
  Child child_;
  Dialogue dialogue_;
  steady_clock::time_point patience_ends_;
  bool has_waited_in_vain_ = false;
};

Result run_trial(const Scenario& scenario, const Words* options, milliseconds time_limit) {
  const auto start = steady_clock::now();
  Result result;
  std::optional<Trial> trial;
  try {
    result = trial.emplace(scenario, options, time_limit).run();
  } catch (const Error& error) {
    result.detail = error.what();
  }
  if (trial) result.transcript = trial->transcript();
  result.time = steady_clock::now() - start;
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
