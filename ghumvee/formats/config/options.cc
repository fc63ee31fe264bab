#include "ghumvee/formats/config/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "policies/reader.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;
using Type = Option::Type;

constexpr yaml::Range<yaml::Duration> kTimeouts{yaml::Duration(1), std::chrono::hours(24)};
constexpr yaml::Range<uint64_t> kWindowSizes{1, broker::kMostWindowBytes / broker::kWindowBytes};
constexpr yaml::Range<uint64_t> kQuarantineBytes{0, uint64_t{1} << 30U};

const policies::Names kLayoutNames{"partitioned", "shuffled", "kernel", "code"};

std::vector<Option> basic_options() {
  return {
      {.key = "replicas",
       .letter = 'n',
       .type = Type::Integer,
       .range = kReplicas,
       .fallback = "2",
       .help = "How many replicas run, from 1 to 8",
       .store =
           [](auto& value, auto& run) {
             run.replicas = static_cast<int>(yaml::integer(value, kReplicas));
           }},
      {.key = "policy",
       .letter = 'p',
       .type = Type::Text,
       .value_name = "NAME|FILE",
       .schema = policies::schema::policy_reference,
       .fallback = "guarded",
       .help = "A preset or a policy file",
       .store = [](auto& value, auto& run) { run.policy = compile(policies::read_policy(value)); }},
      {.key = "layout",
       .type = Type::Choice,
       .choices = kLayoutNames,
       .fallback = "partitioned",
       .help = "How the replicas' address spaces differ",
       .store =
           [](auto& value, auto& run) {
             run.layout = static_cast<Layout>(yaml::choice(value, "value", kLayoutNames));
           }},
      {.key = "heap",
       .type = Type::Choice,
       .choices = {"same", "diverse"},
       .fallback = "same",
       .help = "Whether followers get heaps of their own, so that heap errors make them differ",
       .store = [](auto& value, auto& run) { run.heap.is_diverse = value.scalar == "diverse"; }},
      {.key = "heap_quarantine",
       .type = Type::Size,
       .fallback = "4MiB",
       .help = "How much freed memory each process of such a follower may keep, to delay its reuse",
       .store =
           [](auto& value, auto& run) {
             run.heap.quarantine_bytes = yaml::byte_size(value, kQuarantineBytes);
           }},
      {.key = "heap_fences",
       .type = Type::Boolean,
       .fallback = "off",
       .help = "Have such a follower fault where it uses a freed block; slow, for finding a bug",
       .store = [](auto& value, auto& run) { run.heap.has_fences = yaml::boolean(value); }},
      {.key = "window",
       .type = Type::Integer,
       .value_name = "TIB",
       .range = kWindowSizes,
       .fallback = "1",
       .help = "How many TiB of addresses each replica has to itself, for large reservations",
       .store =
           [](auto& value, auto& run) {
             run.window_tebibytes = static_cast<int>(yaml::integer(value, kWindowSizes));
           }},
      {.key = "fixed_code",
       .type = Type::Choice,
       .choices = {"warn", "refuse"},
       .fallback = "warn",
       .help = "What to do about code that would lie at the same address in every replica",
       .store = [](auto& value, auto& run) { run.refuses_fixed_code = value.scalar == "refuse"; }},
      {.key = "events",
       .type = Type::Path,
       .help = "Append events to this file, as JSON lines",
       .store = [](auto& value, auto& run) { run.events_file = yaml::path(value); }},
      {.key = "stats",
       .type = Type::Path,
       .help = "Write call counts and times to this file at exit, as JSON",
       .store = [](auto& value, auto& run) { run.stats_file = yaml::path(value); }},
      {.key = "pid_file",
       .type = Type::Path,
       .help = "Write the pid that the program sees as its own to this file",
       .store = [](auto& value, auto& run) { run.pid_file = yaml::path(value); }},
      {.key = "rendezvous_timeout",
       .type = Type::Duration,
       .fallback = "10s",
       .help = "How long a replica may keep the others waiting",
       .store = [](auto& value,
                   auto& run) { run.rendezvous_timeout = yaml::duration(value, kTimeouts); }},
      {.key = "stall_timeout",
       .type = Type::Duration,
       .fallback = "30s",
       .help = "How long a task may keep the turn from the others",
       .store = [](auto& value,
                   auto& run) { run.stall_timeout = yaml::duration(value, kTimeouts); }},
      {.key = "protection_keys",
       .type = Type::Boolean,
       .fallback = "on",
       .help = "Guard the in-process monitor with a protection key, if the CPU has them",
       .store = [](auto& value, auto& run) { run.protection_keys = yaml::boolean(value); }},
  };
}

std::vector<Option> make_options() {
  std::vector<Option> all;
  for (const auto topic :
       {basic_options, detour_options, variant_options, recovery_options, recording_options,
        thread_options, tolerance_options, operation_options, alarm_options, rehearsal_options}) {
    std::ranges::move(topic(), std::back_inserter(all));
  }
  return all;
}

}  // namespace

std::string Option::flag() const {
  std::string name = "--" + std::string(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string Option::placeholder() const {
  if (!value_name.empty()) return std::string(value_name);
  switch (type) {
    case Type::Integer: return "N";
    case Type::Size: return "SIZE";
    case Type::Path: return "FILE";
    case Type::Text: return "TEXT";
    case Type::Duration: return "DURATION";
    case Type::Boolean: return "on|off";
    case Type::Yaml: return "YAML";
    case Type::Choice:
    case Type::List: break;
  }
  return fmt::to_string(fmt::join(choices, "|"));
}

void Option::apply(const Node& value, RunOptions& options) const {
  if (type == Type::Choice) yaml::choice(value, "value", choices);
  store(value, options);
}

std::span<const Option> options() {
  static const std::vector<Option> kOptions = make_options();
  return kOptions;
}

}  // namespace tandem::config
