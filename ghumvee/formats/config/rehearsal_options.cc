// The options with which tests rehearse a fault or an attack.
#include "ghumvee/formats/config/options.h"
#include "policies/vocabulary.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;

std::vector<Node> split(const Node& value, char separator) {
  std::vector<Node> parts{yaml::scalar("", *value.source)};
  for (const char letter : value.text()) {
    if (letter == separator) {
      parts.push_back(yaml::scalar("", *value.source));
    } else {
      parts.back().scalar += letter;
    }
  }
  return parts;
}

uint32_t read_call(const Node& node) {
  yaml::choice(node, "call", policies::call_names());
  return policies::rows_of(node.scalar).front().number;
}

// One flag may name several, as in "token,procfs".
void store_disabled_guards(const Node& value, RunOptions& run) {
  for (const Node& names : value.one_or_more()) {
    for (const Node& name : split(names, ','))
      run.disabled_guards |= 1U << yaml::choice(name, "guard", guard_names());
  }
}

void store_injection(const Node& value, RunOptions& run) {
  std::vector<Node> parts = split(value, ':');
  if (parts.size() != 3 && parts.size() != 4) {
    value.mismatch("FAULT:REPLICA:CALL[:COUNT], such as flip:1:write");
  }
  broker::Injection& injection = run.injection;
  injection.fault = static_cast<broker::Fault>(
      1 + yaml::choice(parts[0], "fault", {"flip", "extra-call", "crash", "hang"}));
  parts[1].key = "the replica";
  injection.replica = yaml::integer(parts[1], {0, static_cast<uint64_t>(run.replicas) - 1});
  injection.number = read_call(parts[2]);
  if (parts.size() == 3) return;
  parts[3].key = "the count";
  injection.count = yaml::integer(parts[3], {1, UINT32_MAX});
}

}  // namespace

const policies::Names& guard_names() {
  static const policies::Names kNames{
      "token",           "monitor-memory", "signal-frame", "key-gadgets",  "procfs",      "pids",
      "shared-mappings", "token-scope",    "outboxes",     "courier-copy", "parcel-order"};
  return kNames;
}

std::vector<Option> rehearsal_options() {
  return {
      {.key = "inject",
       .type = Option::Type::Text,
       .value_name = "FAULT:REPLICA:CALL[:COUNT]",
       .help = "For tests: make one replica flip, extra-call, crash or hang at a call",
       .is_for_tests = true,
       .store = store_injection},
      {.key = "disable_guard",
       .type = Option::Type::List,
       .choices = guard_names(),
       .help = "For tests: switch off a defence; repeatable",
       .is_for_tests = true,
       .store = store_disabled_guards},
  };
}

}  // namespace tandem::config
