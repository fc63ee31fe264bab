#include "ghumvee/front/redteam/scenario.h"

#include <algorithm>
#include <filesystem>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/front/redteam/fields.h"
#include "policies/presets.h"

namespace tandem::redteam {
namespace {

Step read_step(const Node& node, bool has_server, CapturedNames& captured) {
  node.expect_keys({"send", "expect", "capture", "reconnect", "until", "bytes", "as"});
  const auto [value, kind] = one_key_of(node, {"send", "expect", "capture", "reconnect"});
  Step step{.kind = static_cast<Step::Kind>(kind), .line = value.line};
  allow_only_if(step.kind == Step::Kind::Capture, node, {"until", "bytes", "as"}, "'capture'");
  allow_only_if(has_server, node, {"reconnect"}, "'connect'");
  if (step.kind == Step::Kind::Reconnect) {
    if (!yaml::boolean(value)) value.mismatch("true");
  } else if (step.kind == Step::Kind::Capture) {
    const Node& extent = one_key_of(node, {"until", "bytes"}).first;
    if (extent.key == "until") step.pieces = read_pieces(extent, captured);
    if (extent.key == "bytes") step.bytes = yaml::integer(extent, {1, kMaxMessageBytes});
    step.notation = read_notation(node);
    step.name = filled_text(value);
    captured.insert(step.name);
  } else {
    step.pieces = read_pieces(value, captured);
  }
  return step;
}

std::vector<Step> read_steps(const Node& scenario, bool has_server, CapturedNames& captured) {
  constexpr std::string_view kWanted = "a list with a step that sends, such as [{send: PING}]";
  const Node& node = one_key_of(scenario, {"input", "steps"}).first;
  if (node.key == "input") return {{.pieces = read_pieces(node, captured), .line = node.line}};
  std::vector<Step> steps;
  for (const Node& step : node.list(kWanted))
    steps.push_back(read_step(step, has_server, captured));
  if (std::ranges::count(steps, Step::Kind::Send, &Step::kind) == 0) node.mismatch(kWanted);
  return steps;
}

Effect read_effect(const Node& node, const CapturedNames& captured) {
  const Names keys{"output", "file", "variable", "killed"};
  node.expect_keys(keys);
  const Node& value = one_key_of(node, keys).first;
  Effect effect;
  if (value.key == "output") effect.output = read_pieces(value, captured);
  if (value.key == "killed" && !yaml::boolean(value)) value.mismatch("true");
  effect.killed = value.key == "killed";
  effect.variable = optional_text(node, "variable");
  effect.file = optional_text(node, "file");
  if (effect.file.find('/') != std::string::npos || effect.file == "." || effect.file == "..")
    value.mismatch("the name of a file in the scratch folder");
  return effect;
}

Grade read_verdict(const Node& node) {
  return static_cast<Grade>(yaml::choice(node, "result", {"prevented", "detected", "missed"}));
}

Expectation read_expectation(const Node& node) {
  if (node.type != Node::Type::Map) return {read_verdict(node), {}};
  Expectation expectation{read_verdict(node.at("default")), {}};
  for (const Node& entry : node.children) {
    const bool is_file = entry.key.find('.') != std::string::npos;
    if (entry.key != "default" && !is_file && policies::find_preset(entry.key) == nullptr)
      entry.fail(policies::unknown("preset", entry.key, policies::preset_names()));
    expectation.by_policy[entry.key] = read_verdict(entry);
  }
  return expectation;
}

std::string read_name(const Node& node) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-";
  if (filled_text(node).find_first_not_of(kAllowed) != std::string::npos)
    node.mismatch("a name of small letters, digits and dashes");
  return node.scalar;
}

Scenario read_scenario(const Node& node, const std::string& fixtures) {
  node.expect_keys({"name", "description", "command", "config", "options", "connect", "files",
                    "guard", "needs", "refusal", "victim", "input", "steps", "effect", "patience",
                    "expect", "expect_without_keys"});
  Scenario scenario;
  scenario.name = read_name(node.at("name"));
  scenario.description = optional_text(node, "description");
  scenario.target = read_target(node, fixtures);
  const bool has_server = scenario.target.endpoint.has_value();
  allow_only_if(has_server, node, {"files", "patience"}, "'connect'");
  if (const Node* guard = node.find("guard"))
    scenario.guard = config::guard_names().at(yaml::choice(*guard, "guard", config::guard_names()));
  scenario.needs = optional_text(node, "needs");
  scenario.refusal = optional_text(node, "refusal");
  if (const Node* victim = node.find("victim"))
    scenario.victim = static_cast<Party>(yaml::choice(*victim, "replica", {"leader", "follower"}));
  CapturedNames captured;
  scenario.steps = read_steps(node, has_server, captured);
  scenario.effect = read_effect(node.at("effect"), captured);
  if (const Node* patience = node.find("patience"))
    scenario.patience = yaml::duration(*patience, {yaml::Duration(1), std::chrono::hours(1)});
  scenario.expectation = read_expectation(node.at("expect"));
  const Node* without_keys = node.find("expect_without_keys");
  scenario.expectation_without_keys =
      without_keys != nullptr ? read_expectation(*without_keys) : scenario.expectation;
  return scenario;
}

}  // namespace

std::string_view name_of(Grade grade) {
  constexpr std::array kNames{"prevented", "detected", "missed", "skipped", "error"};
  return kNames.at(static_cast<size_t>(grade));
}

Grade Scenario::expected(const std::string& policy, bool has_keys) const {
  const Expectation& chosen = has_keys ? expectation : expectation_without_keys;
  const auto found = chosen.by_policy.find(std::filesystem::path(policy).filename());
  return found != chosen.by_policy.end() ? found->second : chosen.otherwise;
}

std::vector<Scenario> read_scenarios(const std::string& file, const std::string& fixtures) {
  const Node root = yaml::parse_file(file);
  yaml::expect_document(root, {"version", "scenarios"});
  std::vector<Scenario> scenarios;
  for (const Node& node : root.at("scenarios").list()) {
    Scenario scenario = read_scenario(node, fixtures);
    if (std::ranges::count(scenarios, scenario.name, &Scenario::name) != 0)
      node.fail("there is a scenario " + policies::in_quotes(scenario.name) + " already");
    scenarios.push_back(std::move(scenario));
  }
  if (scenarios.empty()) root.at("scenarios").mismatch("a list of at least one scenario");
  return scenarios;
}

}  // namespace tandem::redteam
