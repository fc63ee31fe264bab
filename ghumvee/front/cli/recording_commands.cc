#include <fmt/core.h>

#include <charconv>

#include "ghumvee/features/replay/replay.h"
#include "ghumvee/formats/config/command.h"
#include "ghumvee/formats/recording/diff.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/front/cli/command.h"
#include "policies/rules/reader.h"

namespace tandem::cli {
namespace {

constexpr const char* kReplayFooter = R"(Exit status:
  as recorded   the run has happened again; 121 if it stopped on a divergence
  0             at --stop-at, or at the end of a recording that was cut short
  0 or 121      with --variant: all agree, or one crashes or differs
  125           the file is damaged, foreign or too new, or the replay departs from it)";

const Parameter kRecordingFile{"FILE", "", "A recording, or - for standard input",
                               Parameter::Takes::Required};

std::optional<uint64_t> number_for(const Given& given, const std::string& flag, uint64_t least,
                                   uint64_t most) {
  const std::optional<std::string> text = given.find(flag);
  if (!text) return std::nullopt;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (error != std::errc{} || end != text->data() + text->size() || number < least ||
      number > most) {
    throw Error(fmt::format("{} must be a number from {} to {}, not {}", flag, least, most,
                            policies::in_quotes(*text)));
  }
  return number;
}

void refuse_together(const Given& given, const std::string& flag,
                     std::initializer_list<const char*> others) {
  for (const char* other : others) {
    if (given.has(flag) && given.has(other))
      throw Error(fmt::format("{} cannot be combined with {}", flag, other));
  }
}

int replay_file(const Given& given) {
  refuse_together(given, "--variant", {"--observer", "--stop-at", "--core", "--events"});
  if (given.has("--replica") && !given.has("--core")) throw Error("--replica needs --core");
  replay::Request request;
  request.file = given.text("FILE");
  request.variants = given.all("--variant");
  for (const std::string& command : given.all("--observer"))
    request.observers.push_back(config::words_of_command(command));
  request.rules = rules::read_rules(given.all("--rules"));
  request.stop_at = number_for(given, "--stop-at", 1, INT64_MAX);
  request.core_file = given.text("--core");
  request.core_replica = number_for(given, "--replica", 0, 7);
  request.events_file = given.text("--events");
  request.shows_progress = !given.has("--quiet");
  return request.variants.empty() ? replay::replay(request) : replay::judge_variants(request);
}

int trace_file(const Given& given) {
  refuse_together(given, "--diff", {"--task"});
  refuse_together(given, "--propose", {"--json"});
  if (given.has("--propose") && !given.has("--diff")) throw Error("--propose needs --diff");
  recording::TraceOptions options;
  for (const std::string& task : given.all("--task")) options.filter.add_task(task);
  for (const std::string& calls : given.all("--call")) options.filter.add_calls(calls);
  options.width = number_for(given, "--width", 8, 1 << 24).value_or(options.width);
  options.is_json = given.has("--json");
  if (given.has("--diff")) {
    const std::array paths{given.text("FILE"), given.text("--diff")};
    const recording::Diff diff = recording::diff(paths, options);
    if (given.has("--propose")) return print(proposed_rules(diff));
    print(options.is_json ? diff_json(diff) : diff_text(diff, paths));
    if (!options.is_json && diff.hunk_count != 0)
      print("\nProposed rules:\n\n" + proposed_rules(diff));
    return diff.hunk_count == 0 ? 0 : 1;
  }
  recording::Reader reader(given.text("FILE"));
  recording::trace(reader, options, stdout);
  if (!reader.status()) report::say({reader.shortfall()});
  return 0;
}

}  // namespace

Command replay_command() {
  using enum Parameter::Takes;
  return {"replay",
          "Run a recording again, with no effect on the world",
          kReplayFooter,
          {kRecordingFile,
           {"--core", "FILE", "Stop at the first divergence or crash, and leave a core file"},
           {"--stop-at", "RECORD", "Stop at this record, as trace numbers them"},
           {"--replica", "N", "Whose core file it is (default: the faulty one, or the leader)"},
           {"--variant", "PATH", "Say whether this build crashes or differs; repeatable", Many},
           {"--observer", "'CMD'", "Also run this, such as a sanitized build; repeatable", Many},
           {"--rules", "NAME|FILE", "Differences to tolerate in those; repeatable", Many},
           {"--events", "FILE", "Append divergence and observer events to this file"},
           {"--quiet", "", "Show no progress", Nothing, 'q'}},
          replay_file};
}

Command trace_command() {
  using enum Parameter::Takes;
  return {
      "trace",
      "Print the calls of a recording",
      "With --diff and no --propose, the exit status is 1 if the recordings differ.",
      {kRecordingFile,
       {"--task", "ID", "Only these threads or processes; repeatable", Many, 't'},
       {"--call", "CALL", "Only these calls or @classes, or with ! all but them; repeatable", Many,
        'e'},
       {"--width", "N", "About how many columns an argument may take (default: 48)", Optional, 's'},
       {"--json", "", "One JSON object a line", Nothing},
       {"--diff", "FILE", "Align with this recording task by task, ignoring addresses"},
       {"--propose", "", "With --diff, print only the proposed rules, as a file", Nothing}},
      trace_file};
}

}  // namespace tandem::cli
