#include "ghumvee/front/redteam/scenario.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ghumvee/formats/config/options.h"
#include "policies/presets.h"
#include "policies/values.h"

namespace tandem::redteam {
namespace {

namespace yaml = policies::yaml;
using policies::Names;
using yaml::Node;

constexpr uint64_t kMaxTimes = 1 << 16;

// The one child of `map` whose key is among `keys`, and the position of that key.
std::pair<const Node&, size_t> one_key_of(const Node& map, const Names& keys) {
  const auto is_there = [&](std::string_view key) { return map.find(key) != nullptr; };
  if (std::ranges::count_if(keys, is_there) != 1)
    map.fail("expected exactly one of " + policies::one_of(keys));
  const auto key = std::ranges::find_if(keys, is_there);
  return {map.at(*key), key - keys.begin()};
}

std::string filled_text(const Node& node) {
  if (node.text().empty()) node.mismatch("some text");
  return node.scalar;
}

std::string optional_text(const Node& map, std::string_view key) {
  const Node* node = map.find(key);
  return node != nullptr ? filled_text(*node) : "";
}

std::vector<std::string> read_words(const Node& node) {
  std::vector<std::string> words;
  for (const Node& word : node.one_or_more()) words.push_back(word.text());
  return words;
}

Piece read_piece(const Node& node) {
  using Kind = Piece::Kind;
  node.expect_keys(
      {"text", "number", "address", "ipmon", "monitor", "pid", "natively", "bytes", "times"});
  const auto [value, kind] =
      one_key_of(node, {"text", "number", "address", "ipmon", "monitor", "pid"});
  Piece piece;
  piece.kind = static_cast<Kind>(kind);
  piece.where = value.where();
  if (piece.kind == Kind::Number) {
    piece.number = yaml::integer(value, {0, UINT32_MAX});
  } else if (piece.kind == Kind::Monitor) {
    piece.number =
        yaml::choice(value, "part", {"image", "spare-page", "token", "file-map", "buffer"});
  } else if (piece.kind == Kind::Pid) {
    piece.number = yaml::choice(value, "process", {"leader", "follower", "tandem", "courier"});
  } else {
    piece.text = filled_text(value);
  }

  if (piece.kind == Kind::Ipmon || piece.kind == Kind::Monitor) {
    piece.natively = filled_text(node.at("natively"));
  } else if (const Node* natively = node.find("natively")) {
    natively->fail("'natively' goes only with 'ipmon' and 'monitor'");
  }
  if (const Node* bytes = node.find("bytes")) {
    // A part of a pid would name some other process.
    if (piece.kind == Kind::Text || piece.kind == Kind::Pid)
      bytes->fail("'bytes' goes only with numbers and addresses");
    piece.bytes = yaml::integer(*bytes, {1, sizeof(uint64_t)});
  }
  if (const Node* times = node.find("times")) piece.times = yaml::integer(*times, {1, kMaxTimes});
  return piece;
}

std::vector<Piece> read_pieces(const Node& node) {
  constexpr std::string_view kWanted = "a list such as [{text: A, times: 16}, {address: main}]";
  std::vector<Piece> pieces;
  for (const Node& piece : node.list(kWanted)) pieces.push_back(read_piece(piece));
  if (pieces.empty()) node.mismatch(kWanted);
  return pieces;
}

Effect read_effect(const Node& node) {
  const Names keys{"output", "file", "variable", "killed"};
  node.expect_keys(keys);
  const Node& value = one_key_of(node, keys).first;
  Effect effect;
  if (value.key == "output") effect.output = read_pieces(value);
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

std::vector<std::string> read_command(const Node& node, const std::string& fixtures) {
  std::vector<std::string> command = read_words(node);
  const Node& program = node.one_or_more().front();
  const std::string path = program.scalar.find('/') == std::string::npos
                               ? fixtures + '/' + program.scalar
                               : yaml::path(program);
  if (access(path.c_str(), X_OK) != 0 || !std::filesystem::is_regular_file(path))
    program.fail("there is no program " + policies::in_quotes(path));
  command.front() = std::filesystem::canonical(path);
  return command;
}

Scenario read_scenario(const Node& node, const std::string& fixtures) {
  node.expect_keys({"name", "description", "command", "options", "guard", "needs", "refusal",
                    "victim", "input", "effect", "expect", "expect_without_keys"});
  Scenario scenario;
  scenario.name = read_name(node.at("name"));
  scenario.description = optional_text(node, "description");
  scenario.command = read_command(node.at("command"), fixtures);
  if (const Node* options = node.find("options")) scenario.options = read_words(*options);
  if (const Node* guard = node.find("guard"))
    scenario.guard = config::guard_names().at(yaml::choice(*guard, "guard", config::guard_names()));
  scenario.needs = optional_text(node, "needs");
  scenario.refusal = optional_text(node, "refusal");
  if (const Node* victim = node.find("victim"))
    scenario.victim = static_cast<Party>(yaml::choice(*victim, "replica", {"leader", "follower"}));
  scenario.input = read_pieces(node.at("input"));
  scenario.effect = read_effect(node.at("effect"));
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
