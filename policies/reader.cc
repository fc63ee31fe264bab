#include "policies/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <filesystem>

#include "policies/presets.h"
#include "policies/vocabulary.h"

namespace tandem::policies {
namespace {

namespace fs = std::filesystem;
using broker::Route;
using yaml::Node;

constexpr size_t kMaxFiles = 16;

int read_errno(const Node& node) {
  const std::string& name = node.text("a name such as EPERM");
  if (name.empty() || name[0] <= '9') node.mismatch("a name such as EPERM");
  if (const std::optional<int> error = errno_of(name)) return *error;
  node.fail(unknown("errno", name, errno_names()));
}

std::pair<Route, Action> read_route(const Node& node) {
  const auto route = static_cast<Route>(yaml::choice(node, "route", rule_route_names()));
  if (node.scalar == name_of(Action::Log)) return {Route::Lockstep, Action::Log};
  if (node.scalar == name_of(Action::Kill)) return {Route::Deny, Action::Kill};
  return {route, route == Route::Deny ? Action::Deny : Action::Run};
}

Rule read_rule(const Node& node, bool is_of_default) {
  node.expect_keys({"calls", "classes", "except", "operations", "kinds", "paths", "families",
                    "types", "protection", "route", "errno"});
  Rule rule;
  rule.where = node.where();
  rule.is_of_default = is_of_default;
  std::tie(rule.route, rule.action) = read_route(node.at("route"));
  rule.condition = read_condition(node);
  if (rule.condition && is_in_process(rule.route)) {
    node.at("route").fail(
        fmt::format("a rule with '{}' can only be lockstep, log, deny or kill, because the "
                    "cross-process monitor checks conditions",
                    rule.condition->keys().front().first));
  }
  rule.targets = read_selection(node, rule.route, rule.condition.get());
  rule.exceptions = read_exceptions(node);
  if (rule.action == Action::Deny) rule.error = EPERM;
  if (const Node* error = node.find("errno")) {
    if (rule.action != Action::Deny) error->fail("'errno' goes only with 'route: deny'");
    rule.error = read_errno(*error);
  }
  return rule;
}

void read_lead(const Node& node, broker::LeadLimits& lead) {
  node.expect_keys({"buffer", "records", "time"});
  if (const Node* buffer = node.find("buffer")) {
    lead.buffer_bytes = yaml::byte_size(*buffer, kBufferBytes);
    if (!std::has_single_bit(lead.buffer_bytes)) {
      buffer->mismatch("a power of two, such as " +
                       yaml::byte_size_text(std::bit_ceil(lead.buffer_bytes)));
    }
  }
  if (const Node* records = node.find("records")) {
    lead.records = yaml::integer(*records, kLeadRecords);
  }
  if (const Node* time = node.find("time")) {
    lead.milliseconds = yaml::duration(*time, kTimes).count();
  }
}

[[noreturn]] void refuse_deterministic(const Node& node, std::string_view setting,
                                       std::string_view remedy) {
  node.fail(
      fmt::format("{} is deterministic, so an attacker could tell which calls escape "
                  "lockstep; {}",
                  setting, remedy));
}

broker::TemporalRule read_temporal_rule(const Node& node) {
  broker::TemporalRule rule;
  rule.threshold = yaml::integer(node.at("threshold"), kThresholds);
  rule.share = std::lround(yaml::fraction(node.at("share")) * kWholeShare);
  if (rule.share == 0 || rule.share == kWholeShare) {
    refuse_deterministic(node.at("share"), "a share of " + node.at("share").scalar,
                         "choose one between 0 and 1");
  }
  const Node& window = node.at("window");
  constexpr std::string_view kRemedy = "give a range such as {min: 10ms, max: 100ms}";
  if (window.type == Node::Type::Scalar) refuse_deterministic(window, "a fixed window", kRemedy);
  window.expect_keys({"min", "max"});
  rule.min_window_ms = yaml::duration(window.at("min"), kTimes).count();
  rule.max_window_ms = yaml::duration(window.at("max"), kTimes).count();
  if (rule.min_window_ms == rule.max_window_ms) {
    refuse_deterministic(window, "a fixed window", kRemedy);
  }
  if (rule.min_window_ms > rule.max_window_ms) window.fail("the window's min exceeds its max");
  return rule;
}

std::optional<Temporal> read_temporal(const Node& node) {
  if (node.type == Node::Type::Scalar) {
    if (node.scalar != "none") node.mismatch("a map of settings, or none");
    return std::nullopt;
  }
  if (const Node* seed = node.find("seed")) {
    refuse_deterministic(*seed, "a seed", "remove it, and the draws come from the kernel");
  }
  node.expect_keys({"threshold", "share", "window", "exempt"});
  Temporal temporal{node.where(), {}, read_temporal_rule(node)};
  for (const Node& entry : node.at("exempt").list("a list of entries such as '- calls: [write]'")) {
    entry.expect_keys({"calls", "classes", "operations", "kinds"});
    std::ranges::copy(read_selection(entry, Route::Relaxed), std::back_inserter(temporal.targets));
  }
  return temporal;
}

// Applies each document on top of the one that it extends.
class Reader {
 public:
  Definition definition;

  void read_reference(const Node& reference) {
    const std::string& name = reference.text("the name of a preset or a file");
    if (const Preset* preset = find_preset(name)) {
      read_document(yaml::parse(preset->text, "preset " + name), name == kDefaultPreset);
      definition.name = name;
      return;
    }
    const std::string path = yaml::path(reference);
    std::error_code ignored;
    if (name.find_first_of("/.") == std::string::npos && !fs::exists(path, ignored)) {
      reference.fail(unknown("preset", name, preset_names()));
    }
    enter(path, reference);
    read_document(yaml::parse_file(path, reference.where()));
    definition.name = fs::absolute(path, ignored);
  }

  void read_document(const Node& root, bool is_default = false) {
    yaml::expect_document(root, {"version", "description", "extends", "rules", "lead", "temporal"});
    if (const Node* parent = root.find("extends")) read_reference(*parent);
    const Node* description = root.find("description");
    definition.description = description == nullptr ? "" : description->text();
    // With all of its rules commented out, the key is left without a value.
    if (const Node* rules = root.find("rules");
        rules != nullptr && rules->type != Node::Type::Null) {
      for (const Node& rule : rules->list("a list of rules, each starting with '- '")) {
        definition.rules.push_back(read_rule(rule, is_default));
      }
    }
    if (const Node* lead = root.find("lead")) read_lead(*lead, definition.lead);
    if (const Node* temporal = root.find("temporal")) read_own_temporal(*temporal);
  }

 private:
  void read_own_temporal(const Node& node) {
    definition.temporal = read_temporal(node);
    if (definition.temporal && compile(definition).temporal.share == 0) {
      node.at("exempt").fail("nothing to exempt: this picks no lockstep call that can be relaxed");
    }
  }

  void enter(const std::string& path, const Node& reference) {
    const auto repeated = std::ranges::find_if(files_, [&](const std::string& file) {
      std::error_code ignored;
      return fs::equivalent(file, path, ignored);
    });
    if (repeated != files_.end()) {
      std::string cycle;
      for (const std::string& file : std::span(repeated, files_.end())) cycle += file + " -> ";
      reference.fail("a cycle of 'extends': " + printable(cycle + path));
    }
    if (files_.size() == kMaxFiles) {
      reference.fail(fmt::format("more than {} files extend each other", kMaxFiles));
    }
    files_.push_back(path);
  }

  std::vector<std::string> files_;
};

}  // namespace

Definition read_policy(const Node& reference) {
  Reader reader;
  reader.read_reference(reference);
  return std::move(reader.definition);
}

Definition read_policy(const std::string& reference) {
  return read_policy(yaml::scalar(reference, ""));
}

Definition read_policy_text(std::string_view text, const std::string& source) {
  Reader reader;
  reader.read_document(yaml::parse(text, source));
  reader.definition.name = source;
  return std::move(reader.definition);
}

}  // namespace tandem::policies
