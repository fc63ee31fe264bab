#include <fmt/core.h>

#include "ghumvee/formats/config/command.h"
#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;

constexpr size_t kMaxObservers = 8;
constexpr yaml::Range<uint64_t> kRecordingBytes{64 << 10, 1ULL << 50U};
constexpr yaml::Range<uint64_t> kObserverBufferBytes{64 << 10, 64ULL << 30U};

void store_record_limit(const Node& value, RunOptions& run) {
  if (run.recording.file.empty()) value.fail("there is no recording to limit; add --record FILE");
  run.recording.limit_bytes = yaml::byte_size(value, kRecordingBytes);
}

void store_observers(const Node& value, RunOptions& run) {
  run.recording.observers.clear();
  for (const Node& command : value.one_or_more()) {
    if (run.recording.observers.size() == kMaxObservers) {
      command.fail(fmt::format("there can be at most {} observers", kMaxObservers));
    }
    try {
      run.recording.observers.push_back(words_of_command(command.text("a command")));
    } catch (const Error& error) {
      command.fail(error.what());
    }
  }
}

}  // namespace

std::vector<Option> recording_options() {
  return {
      {.key = "record",
       .type = Option::Type::Path,
       .help = "Record the run for replay and trace; the file holds the program's secrets",
       .store = [](auto& value, auto& run) { run.recording.file = yaml::path(value); }},
      {.key = "record_limit",
       .type = Option::Type::Size,
       .help = "End the recording, but not the run, at this size",
       .store = store_record_limit},
      {.key = "observer",
       .type = Option::Type::List,
       .value_name = "'CMD'",
       .help = "One more replica with no vote, such as a sanitized build; repeatable",
       .store = store_observers},
      {.key = "observer_buffer",
       .type = Option::Type::Size,
       .fallback = "64MiB",
       .help = "How much of the compressed stream may wait for an observer",
       .store =
           [](auto& value, auto& run) {
             run.recording.observer_buffer_bytes = yaml::byte_size(value, kObserverBufferBytes);
           }},
      {.key = "observer_lag",
       .type = Option::Type::Choice,
       .choices = {"drop", "wait"},
       .fallback = "drop",
       .help = "Drop an observer that lags past its buffer, or slow the leader",
       .store = [](auto& value,
                   auto& run) { run.recording.waits_for_observers = value.scalar == "wait"; }},
  };
}

}  // namespace tandem::config
