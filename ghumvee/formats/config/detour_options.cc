#include <algorithm>
#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

namespace schema = policies::schema;
namespace yaml = policies::yaml;
using schema::described;
using yaml::Node;

constexpr yaml::Range<uint64_t> kArgumentPositions{0, 5};
constexpr yaml::Range<uint64_t> kReturnValues{0, INT32_MAX};

const policies::Names kLengthTypes{"int", "size_t"};
const policies::Names kReplacements{"random-bytes", "temp-name"};  // Indexed by image::Replacement.

image::Detour read_detour(const Node& node) {
  node.expect_keys({"symbol", "replacement", "buffer_arg", "length_arg", "length_type", "returns"});
  image::Detour detour{.symbol = node.at("symbol").text("the name of a function")};
  if (detour.symbol.empty()) node.at("symbol").mismatch("the name of a function");
  detour.replacement = static_cast<image::Replacement>(
      yaml::choice(node.at("replacement"), "replacement", kReplacements));
  const auto find = [&](std::string_view key) {
    const Node* value = node.find(key);
    if (value != nullptr && detour.replacement != image::Replacement::RandomBytes) {
      value->fail("'" + value->key + "' goes only with 'replacement: random-bytes'");
    }
    return value;
  };
  const auto read = [&](std::string_view key, yaml::Range<uint64_t> range, int& field) {
    if (const Node* value = find(key)) field = static_cast<int>(yaml::integer(*value, range));
  };
  if (const Node* type = find("length_type")) {
    detour.length_is_size_t = yaml::choice(*type, "length type", kLengthTypes) == 1;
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

schema::Json detours_schema() {
  const schema::Json position = schema::integer(kArgumentPositions);
  return schema::list(schema::object(
      {{"symbol", described("The function to replace", schema::text())},
       {"replacement", described("What replaces it", schema::choice(kReplacements))},
       {"buffer_arg", described("The position of its buffer argument, from 0", position)},
       {"length_arg", described("The position of its length argument, from 0", position)},
       {"length_type", described("The C type of that argument", schema::choice(kLengthTypes))},
       {"returns", described("What it returns on success", schema::integer(kReturnValues))}},
      {"symbol", "replacement"}));
}

}  // namespace

std::vector<Option> detour_options() {
  return {
      {.key = "detours",
       .type = Option::Type::Yaml,
       .schema = detours_schema,
       .fallback = "[]",
       .help = "More library functions to replace because they seed from an address",
       .store = store_detours},
  };
}

}  // namespace tandem::config
