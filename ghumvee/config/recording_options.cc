#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "ghumvee/base/error.h"
#include "ghumvee/config/options.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;

constexpr yaml::Range<uint64_t> kRecordingBytes{64 << 10, 1ULL << 50U};

// What these copy to a standard stream is in no record, so ghumvee must see them.
void route_copies_to_ghumvee(policies::Policy& policy) {
  for (const broker::Row& row : broker::rows()) {
    const auto raise = [&](broker::FdKind kind) {
      broker::Route& route = policy.routes.at(index_of(row)).by_kind.at(static_cast<size_t>(kind));
      route = std::max(route, broker::Route::Lockstep);
    };
    if (row.number == SYS_copy_file_range) raise(broker::FdKind::File);
    if (row.number != SYS_sendfile) continue;
    raise(broker::FdKind::Pipe);
    raise(broker::FdKind::Device);
  }
}

void store_record(const Node& value, RunOptions& run) {
  run.recording.file = yaml::path(value);
  route_copies_to_ghumvee(run.policy);
}

void store_record_limit(const Node& value, RunOptions& run) {
  if (run.recording.file.empty()) value.fail("there is no recording to limit; add --record FILE");
  run.recording.limit_bytes = yaml::byte_size(value, kRecordingBytes);
}

}  // namespace

std::vector<std::string> words_of_command(std::string_view text) {
  std::vector<std::string> words;
  bool is_between_words = true;
  bool is_escaped = false;
  char quote = 0;
  for (const char letter : text) {
    const bool is_space =
        !is_escaped && quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n');
    if (std::exchange(is_between_words, is_space) && !is_space) words.emplace_back();
    if (is_space) continue;
    if (std::exchange(is_escaped, false)) {
      words.back() += letter;
    } else if (letter == '\\' && quote != '\'') {
      is_escaped = true;
    } else if ((letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back().push_back(letter);
    }
  }
  if (quote != 0 || is_escaped) throw Error("an observer's command ends inside a quotation");
  if (words.empty()) throw Error("an observer's command is empty");
  return words;
}

std::vector<Option> recording_options() {
  return {
      {.key = "record",
       .type = Option::Type::Path,
       .help = "Record the run for replay and trace; the file holds the program's secrets",
       .store = store_record},
      {.key = "record_limit",
       .type = Option::Type::Size,
       .help = "End the recording, but not the run, at this size",
       .store = store_record_limit},
  };
}

}  // namespace tandem::config
