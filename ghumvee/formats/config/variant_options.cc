#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/options.h"
#include "policies/rules/reader.h"

namespace tandem::config {
namespace {

namespace schema = policies::schema;
namespace yaml = policies::yaml;
using yaml::Node;

std::span<const Node> entries_of(const Node& value) {
  return value.type == Node::Type::List ? value.list() : std::span(&value, 1);
}

// A name without a slash stays as it is, since it is looked up in PATH.
std::string read_variant_program(const Node& node) {
  const std::string path = yaml::path(node);
  return node.scalar.find('/') == std::string::npos ? node.scalar : path;
}

Variant read_variant(const Node& node) {
  if (node.type == Node::Type::Scalar) return {read_variant_program(node), {}, {}};
  node.expect_keys({"program", "arguments", "environment"});
  Variant variant;
  if (const Node* program = node.find("program")) variant.program = read_variant_program(*program);
  if (const Node* arguments = node.find("arguments")) {
    variant.arguments.emplace();
    for (const Node& word : arguments->list("a list such as [-c, other.conf]")) {
      variant.arguments->push_back(word.text());
    }
  }
  if (const Node* environment = node.find("environment")) {
    if (environment->type != Node::Type::Map) environment->mismatch("a map of 'NAME: value' lines");
    for (const Node& entry : environment->children) {
      if (entry.key.empty() || entry.key.find('=') != std::string::npos) {
        entry.fail(policies::in_quotes(entry.key) + " cannot be the name of a variable");
      }
      variant.environment.emplace_back(entry.key, entry.text());
    }
  }
  return variant;
}

void store_variants(const Node& value, RunOptions& run) {
  std::vector<Variant>& list = run.variants.list;
  const int alike = run.replicas - static_cast<int>(list.size());
  list.clear();
  for (const Node& entry : entries_of(value)) list.push_back(read_variant(entry));
  run.replicas = alike + static_cast<int>(list.size());
  if (std::cmp_greater(run.replicas, kReplicas.max)) {
    value.fail(fmt::format("{} replicas and {} variants are more than {} in all", alike,
                           list.size(), kReplicas.max));
  }
}

void store_rules(const Node& value, RunOptions& run) {
  std::vector<rules::Reference> references;
  for (const Node& entry : entries_of(value)) {
    references.push_back({entry.text("the name of a built-in set or a file"), entry.where()});
  }
  run.variants.rules = rules::read_referenced_rules(references);
}

schema::Json variants_schema() {
  const schema::Json word{{"type", {"string", "number", "boolean"}}};
  const schema::Json full = schema::object(
      {{"program", schema::described("Its binary", schema::text())},
       {"arguments", schema::described("In place of the leader's", schema::list(word))},
       {"environment", schema::described("Added to the leader's",
                                         {{"type", "object"}, {"additionalProperties", word}})}},
      {});
  const schema::Json one{{"anyOf", {schema::text(), full}}};
  return {{"anyOf", {one, schema::list(one)}}};
}

}  // namespace

Variant RunOptions::variant_of(uint32_t replica) const {
  const size_t alike = replicas - variants.list.size();
  Variant variant = replica < alike ? Variant() : variants.list.at(replica - alike);
  if (variant.program.empty()) variant.program = command.front();
  if (!variant.arguments) variant.arguments.emplace(command.begin() + 1, command.end());
  return variant;
}

bool VariantOptions::has_rules_for_voters() const {
  return !rules.private_paths.empty() || !rules.overlay.empty() ||
         std::ranges::count(rules.rules, false, &rules::Rule::is_for_observers) != 0;
}

std::vector<Option> variant_options() {
  return {
      {.key = "variant",
       .type = Option::Type::List,
       .value_name = "PATH",
       .schema = variants_schema,
       .help = "One more replica, which runs this binary with the same arguments; repeatable",
       .store = store_variants},
      {.key = "rules",
       .type = Option::Type::List,
       .value_name = "NAME|FILE",
       .help = "Differences between replicas to tolerate; repeatable",
       .store = store_rules},
  };
}

}  // namespace tandem::config
