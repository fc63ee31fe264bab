// It steps down until the program stands the load, and then tries to take each step back. So a step
// stays only if a run that lacked nothing else has failed.
#include "ghumvee/front/fit/fit.h"

#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/front/fit/config_text.h"
#include "ghumvee/front/fit/remedies.h"
#include "ghumvee/front/trials/child.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"
#include "policies/bad_input.h"

namespace tandem::fit {
namespace {

using report::printable;

constexpr int kNothingFits = 1;
constexpr int kMostRunsBeyondRounds = 60;
const Step kSameHeap{"heap", "same"};

void tell(const std::string& line) { fmt::print(stderr, "tandem fit: {}\n", line); }

void show_output_of(const Trial& trial) {
  for (const auto& [heading, lines] : {std::pair("the load", trial.load_output),
                                       std::pair("the program and tandem", trial.errors)}) {
    if (!lines.empty()) tell(fmt::format("{} said:", heading));
    for (const std::string& line : lines) tell("  | " + line);
  }
}

struct NothingFits {
  std::string reason;
  Trial last;
};

class Search {
 public:
  Search(const Request& request, Trial native) : request_(request), native_(std::move(native)) {
    // The operator's options may exclude the top of the ladder.
    if (!is_possible(position_) && is_possible(position_.with(kSameHeap))) {
      position_ = position_.with(kSameHeap);
      evidence_[kSameHeap] = "the options that were given do not combine";
    }
    config::resolve(options_at(request_, position_));
  }

  std::string run() {
    do {
      while (!outcome_at(position_).has_passed()) step_down();
      allow_what_is_missed();
      step_back_up();
    } while (!stands_all_rounds());
    return conclude();
  }

 private:
  struct Record {
    Trial latest;
    int passes = 0;
  };

  [[nodiscard]] bool is_possible(const Position& position) const {
    try {
      config::resolve(options_at(request_, position));
      return true;
    } catch (const policies::BadInput&) {
      return false;
    }
  }

  [[nodiscard]] bool is_open(const Step& step) const {
    const Position next = position_.with(step);
    return options_at(request_, next).flags != options_at(request_, position_).flags &&
           is_possible(next);
  }

  Trial run_once(const config::Request& options) {
    std::string settings;
    for (const auto& [key, values] : options.flags) {
      for (const std::string& value : values) settings += fmt::format(", {} {}", key, value);
    }
    tell(fmt::format("run {}{}", ++runs_, printable(settings)));
    Trial trial = run_with_config(request_, config_text(options, request_), native_);
    tell(trial.has_passed() ? fmt::format("  it stands the load, at {:.2f} of native throughput",
                                          trial.throughput(native_))
                            : "  " + trial.failure);
    if (trial.divergence && !trial.divergence->heap_error.empty() &&
        trial.divergence->heap_error != "unknown") {
      throw NothingFits{
          fmt::format("the program has a heap error ({}). Mend it, or add --heap same "
                      "to fit the rest and leave such errors uncaught",
                      trial.divergence->heap_error),
          trial};
    }
    return trial;
  }

  void run_at(const Position& position) {
    if (runs_ >= kMostRunsBeyondRounds + rounds_needed())
      throw NothingFits{fmt::format("{} runs gave no steady result", runs_),
                        records_[position_].latest};
    Record& record = records_[position];
    record.latest = run_once(options_at(request_, position));
    Trial& trial = record.latest;
    if (trial.has_passed() && trial.throughput(native_) < request_.least_throughput) {
      trial.failure =
          fmt::format("the program had {:.2f} of native throughput", trial.throughput(native_));
      too_slow_.insert(position);
    }
    record.passes += trial.has_passed() ? 1 : 0;
  }

  // A position that has failed once is never run again, so luck cannot outweigh an alarm.
  const Trial& outcome_at(const Position& position) {
    if (!records_.contains(position)) run_at(position);
    return records_.at(position).latest;
  }

  // A use after free can look like a dependence on addresses, until it faults at a fence.
  void rule_out_heap_error() {
    if (std::exchange(has_tried_fences_, true)) return;
    tell("looking for a use after free, before the diverse heap is given up");
    config::Request options = options_at(request_, position_);
    options.flags["heap_fences"] = {"on"};
    run_once(options);
  }

  void take(const Remedy& remedy) {
    if (remedy.replaces) position_ = position_.without(*remedy.replaces);
    position_ = position_.with(remedy.step);
    for (const Step& step : position_.steps()) evidence_.try_emplace(step, remedy.evidence);
  }

  void step_down() {
    const Trial& failed = outcome_at(position_);
    std::vector<Remedy> remedies{{{"policy", "server"}, failed.failure},
                                 {{"policy", "fast"}, failed.failure}};
    if (!too_slow_.contains(position_)) remedies = remedies_for(failed, native_, position_);
    const auto remedy =
        std::ranges::find_if(remedies, [this](const Remedy& each) { return is_open(each.step); });
    if (remedy == remedies.end()) throw NothingFits{failed.failure, failed};
    if (remedy->step == kSameHeap && failed.divergence) rule_out_heap_error();
    take(*remedy);
  }

  // Many loads end well though each request has failed. A refusal that the program gets round
  // stays, so it is lifted only if the program then does far more work or complains far less.
  void allow_what_is_missed() {
    const Trial& refused = outcome_at(position_);
    for (const Remedy& remedy : remedies_for_refusals(refused, position_)) {
      if (!is_open(remedy.step)) continue;
      const Position lifted = position_.with(remedy.step);
      const Trial& allowed = outcome_at(lifted);
      if (!allowed.has_passed() || !has_suffered(refused, allowed)) continue;
      records_.at(position_).latest.failure = remedy.evidence + ", and the program suffered";
      return take({remedy.step, remedy.evidence});
    }
  }

  [[nodiscard]] bool has_suffered(const Trial& refused, const Trial& allowed) const {
    return 2 * refused.throughput(native_) < allowed.throughput(native_) ||
           refused.error_lines > 2 * std::max(allowed.error_lines, native_.error_lines);
  }

  bool try_to_undo(const Step& step) {
    const Position higher = position_.without(step);
    if (!position_.can_undo(step) || !is_possible(higher)) return false;
    const Trial& trial = outcome_at(higher);
    const std::vector<Remedy> refusals = remedies_for_refusals(trial, higher);
    const bool is_missed = step.key == "shared_files" && !refusals.empty();
    if (trial.has_passed() && !(is_missed && has_suffered(trial, outcome_at(position_)))) {
      position_ = higher;
      return true;
    }
    evidence_[step] = is_missed ? refusals.front().evidence : trial.failure;
    return false;
  }

  void step_back_up() {
    for (bool has_risen = true; has_risen;) {
      const std::set<Step> steps = position_.steps();
      has_risen =
          std::ranges::any_of(steps, [this](const Step& step) { return try_to_undo(step); });
    }
  }

  // A program that has shown a dependence on its addresses often passes a short load by luck.
  [[nodiscard]] int rounds_needed() const {
    constexpr int kSuspicion = 4;
    const bool has_parted = std::ranges::any_of(records_, [](const auto& entry) {
      const std::optional<Divergence>& divergence = entry.second.latest.divergence;
      return divergence && (!divergence->is_in_bytes || !divergence->heap_error.empty());
    });
    return request_.rounds * (has_parted && !position_.has({"layout", "code"}) ? kSuspicion : 1);
  }

  bool stands_all_rounds() {
    const Record& record = records_.at(position_);
    while (record.latest.has_passed() && record.passes < rounds_needed()) run_at(position_);
    return record.latest.has_passed();
  }

  std::string conclude() {
    std::erase_if(evidence_, [this](const auto& entry) { return !position_.has(entry.first); });
    for (const auto& [step, reason] : evidence_) {
      tell(fmt::format("step down to {}", step.text()));
      tell("  evidence: without it, " + reason);
      tell(fmt::format("  cost: {}", step.cost()));
    }
    const Trial& last = outcome_at(position_);
    const int passes = records_.at(position_).passes;
    std::vector<std::string> remarks{
        fmt::format("The program stood this load {}, at {:.2f} of native {}:",
                    passes == 1 ? "once" : fmt::format("{} times in a row", passes),
                    last.throughput(native_), native_.has_traffic() ? "throughput" : "speed"),
        "  " + printable(request_.load),
        "That was in the folder " + printable(std::filesystem::current_path().string()),
        "What the load does not make it do may still raise an alarm."};
    if (has_tried_fences_ && position_.has(kSameHeap)) {
      remarks.emplace_back(
          "It depends on where its blocks lie, or on bytes in them that it has not written, which "
          "would be a heap error.");
    }
    for (const Warning& warning : last.warnings)
      remarks.push_back(fmt::format("Warning ({}): {}", warning.code, warning.text));
    std::ranges::for_each(remarks, tell);
    return config_text(options_at(request_, position_), request_, evidence_, remarks);
  }

  const Request& request_;
  Trial native_;
  Position position_;
  std::map<Position, Record> records_;
  std::set<Position> too_slow_;
  Evidence evidence_;
  int runs_ = 0;
  bool has_tried_fences_ = false;
};

Trial measure_native(const Request& request) {
  tell(
      "this runs the program and the load many times, with all their effects; use a copy of any "
      "data");
  tell("run without tandem");
  Trial native = run_natively(request);
  if (!native.has_passed()) {
    show_output_of(native);
    throw Error("without tandem, " + native.failure);
  }
  tell(fmt::format("  it takes {:.1f} s{}", native.seconds,
                   native.has_traffic() ? ", and throughput is measured in bytes on the network"
                                        : ", and throughput is measured by that time"));
  return native;
}

}  // namespace

Answer find_config(Request request) {
  config::resolve(request.run);
  std::string& program = request.run.command.front();
  const std::optional<std::string> path = find_program(program);
  if (!path) throw Error("there is no program " + policies::in_quotes(program), kNotFound);
  program = std::filesystem::absolute(*path).lexically_normal();

  trials::Child::prepare_parent();
  try {
    return {Search(request, measure_native(request)).run()};
  } catch (const NothingFits& nothing) {
    show_output_of(nothing.last);
    tell("nothing fits: " + nothing.reason);
    return {"", kNothingFits};
  } catch (const trials::Interrupted& interrupted) {
    return {"", kKilledBySignal + interrupted.signal};
  }
}

}  // namespace tandem::fit
