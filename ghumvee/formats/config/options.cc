#include "ghumvee/formats/config/options.h"

#include <algorithm>

#include "ghumvee/formats/config/rehearsal.h"
#include "policies/reader.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;
using Type = Option::Type;

constexpr yaml::Range<yaml::Duration> kTimeouts{yaml::Duration(1), std::chrono::hours(24)};

int small_integer(const Node& node, yaml::Range<uint64_t> range) {
  return static_cast<int>(yaml::integer(node, range));
}

image::Detour read_detour(const Node& node) {
  node.expect_keys({"symbol", "replacement", "buffer_arg", "length_arg", "length_type", "returns"});
  image::Detour detour{.symbol = node.at("symbol").text("the name of a function")};
  if (detour.symbol.empty()) node.at("symbol").mismatch("the name of a function");
  detour.replacement = static_cast<image::Replacement>(
      yaml::choice(node.at("replacement"), "replacement", replacement_names()));
  const auto find = [&](std::string_view key) {
    const Node* value = node.find(key);
    if (value != nullptr && detour.replacement != image::Replacement::RandomBytes) {
      value->fail("'" + value->key + "' goes only with 'replacement: random-bytes'");
    }
    return value;
  };
  const auto read = [&](std::string_view key, yaml::Range<uint64_t> range, int& field) {
    if (const Node* value = find(key)) field = small_integer(*value, range);
  };
  if (const Node* type = find("length_type")) {
    detour.length_is_size_t = yaml::choice(*type, "length type", length_type_names()) == 1;
  }
  read("buffer_arg", kArgumentPositions, detour.buffer_arg);
  read("length_arg", kArgumentPositions, detour.length_arg);
  read("returns", kReturnValues, detour.returns);
  if (detour.buffer_arg == detour.length_arg) {
    node.fail("'buffer_arg' and 'length_arg' name the same argument");
  }
  return detour;
}

void store_detours(const Node& value, RunOptions& run) {
  run.detours = image::default_detours();
  for (const Node& entry : value.list("a list such as [{symbol: f, replacement: random-bytes}]")) {
    const image::Detour detour = read_detour(entry);
    if (std::ranges::count(run.detours, detour.symbol, &image::Detour::symbol) > 0) {
      entry.fail(policies::in_quotes(detour.symbol) + " has a detour already");
    }
    run.detours.push_back(detour);
  }
}

std::vector<Option> basic_options() {
  return {
      {.key = "replicas",
       .letter = 'n',
       .type = Type::Integer,
       .range = kReplicas,
       .fallback = "2",
       .help = "How many replicas run, from 1 to 8",
       .store = [](const Node& value,
                   RunOptions& run) { run.replicas = small_integer(value, kReplicas); }},
      {.key = "policy",
       .letter = 'p',
       .type = Type::Text,
       .value_name = "NAME|FILE",
       .schema = policies::schema::policy_reference,
       .fallback = "guarded",
       .help = "A preset or a policy file",
       .store = [](const Node& value,
                   RunOptions& run) { run.policy = compile(policies::read_policy(value)); }},
      {.key = "layout",
       .type = Type::Choice,
       .choices = {"partitioned", "shuffled", "kernel"},
       .fallback = "partitioned",
       .help = "How the replicas' address spaces differ",
       .store =
           [](const Node& value, RunOptions& run) {
             run.layout = value.scalar == "shuffled" ? Layout::Shuffled
                          : value.scalar == "kernel" ? Layout::Kernel
                                                     : Layout::Partitioned;
           }},
      {.key = "fixed_code",
       .type = Type::Choice,
       .choices = {"warn", "refuse"},
       .fallback = "warn",
       .help = "What to do about code that would lie at the same address in every replica",
       .store = [](const Node& value,
                   RunOptions& run) { run.refuses_fixed_code = value.scalar == "refuse"; }},
      {.key = "events",
       .type = Type::Path,
       .help = "Append events to this file, as JSON lines",
       .store = [](const Node& value, RunOptions& run) { run.events_file = yaml::path(value); }},
      {.key = "stats",
       .type = Type::Path,
       .help = "Write call counts and times to this file at exit, as JSON",
       .store = [](const Node& value, RunOptions& run) { run.stats_file = yaml::path(value); }},
      {.key = "pid_file",
       .type = Type::Path,
       .help = "Write the pid that the program sees as its own to this file",
       .store = [](const Node& value, RunOptions& run) { run.pid_file = yaml::path(value); }},
      {.key = "rendezvous_timeout",
       .type = Type::Duration,
       .fallback = "10s",
       .help = "How long a replica may keep the others waiting",
       .store = [](const Node& value,
                   RunOptions& run) { run.rendezvous_timeout = yaml::duration(value, kTimeouts); }},
      {.key = "stall_timeout",
       .type = Type::Duration,
       .fallback = "30s",
       .help = "How long a task may keep the turn from the others",
       .store = [](const Node& value,
                   RunOptions& run) { run.stall_timeout = yaml::duration(value, kTimeouts); }},
      {.key = "protection_keys",
       .type = Type::Boolean,
       .fallback = "on",
       .help = "Guard the in-process monitor with a protection key, if the CPU has them",
       .store = [](const Node& value,
                   RunOptions& run) { run.protection_keys = yaml::boolean(value); }},
      {.key = "detours",
       .type = Type::Yaml,
       .schema = detours_schema,
       .fallback = "[]",
       .help = "More library functions to replace because they seed from an address",
       .store = store_detours},
  };
}

std::vector<Option> test_options() {
  return {
      {.key = "inject",
       .type = Type::Text,
       .value_name = "FAULT:REPLICA:CALL[:COUNT]",
       .help = "For tests: make one replica flip, extra-call, crash or hang at a call",
       .is_for_tests = true,
       .store = store_injection},
      {.key = "disable_guard",
       .type = Type::List,
       .choices = guard_names(),
       .help = "For tests: switch off a defence; repeatable",
       .is_for_tests = true,
       .store = store_disabled_guards},
  };
}

std::vector<Option> make_options() {
  std::vector<Option> all;
  for (const auto topic : {basic_options, variant_options, recovery_options, recording_options,
                           thread_options, operation_options, test_options}) {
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
  std::string text;
  for (const std::string_view choice : choices) text.append(text.empty() ? "" : "|").append(choice);
  return text;
}

void Option::apply(const Node& value, RunOptions& options) const {
  if (type == Type::Choice) yaml::choice(value, "value", choices);
  store(value, options);
}

std::span<const Option> options() {
  static const std::vector<Option> kOptions = make_options();
  return kOptions;
}

const policies::Names& length_type_names() {
  static const policies::Names kNames{"int", "size_t"};
  return kNames;
}

const policies::Names& replacement_names() {
  static const policies::Names kNames{"random-bytes", "temp-name"};
  return kNames;
}

}  // namespace tandem::config
