#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ghumvee/formats/config/options.h"

extern "C" const char default_detours_begin[], default_detours_end[];

namespace tandem::config {
namespace {

namespace schema = policies::schema;
namespace yaml = policies::yaml;
using schema::described;
using yaml::Node;

constexpr yaml::Range<uint64_t> kArgumentPositions{0, 5};
constexpr yaml::Range<uint64_t> kReturnValues{0, INT32_MAX};

const policies::Names kLengthTypes{"int", "size_t"};
// Indexed by image::Replacement.
const policies::Names kReplacements{"random-bytes",    "temp-name",   "random-input",
                                    "narrow-argument", "narrow-move", "hashed-addresses",
                                    "self-seeds"};

// A shorter pattern would fit code that has nothing to do with it.
constexpr size_t kLeastGivenBytes = 8;

image::CodePattern read_pattern(const Node& node) {
  constexpr std::string_view kWanted = "bytes such as '48 89 ?? 31 d2'";
  image::CodePattern pattern;
  std::istringstream words(node.text(kWanted));
  for (std::string word; words >> word;) {
    uint8_t byte = 0;
    const char* end = word.data() + word.size();
    const bool is_given = std::from_chars(word.data(), end, byte, 16).ptr == end;
    if (word.size() != 2 || (!is_given && word != "??")) node.mismatch(kWanted);
    pattern.push_back(is_given ? std::optional(byte) : std::nullopt);
  }
  const auto are_given = [](const auto& first, const auto& second) { return first && second; };
  if (pattern.size() - std::ranges::count(pattern, std::optional<uint8_t>()) < kLeastGivenBytes ||
      std::ranges::adjacent_find(pattern, are_given) == pattern.end())
    node.fail("'code' must give at least 8 bytes, and two of them in a row");
  return pattern;
}

bool goes_with(std::string_view key, image::Replacement replacement) {
  using enum image::Replacement;
  if (key == "argument") return replacement == NarrowArgument;
  return replacement == RandomBytes || (replacement == RandomInput && key != "returns");
}

image::Detour read_detour(const Node& node) {
  node.expect_keys({"symbol", "code", "replacement", "buffer_arg", "length_arg", "length_type",
                    "returns", "argument"});
  image::Detour detour;
  if (const Node* code = node.find("code")) {
    if (node.find("symbol") != nullptr) code->fail("a detour has 'symbol' or 'code', not both");
    detour.code = read_pattern(*code);
  } else {
    detour.symbol = node.at("symbol").text("the name of a function");
    if (detour.symbol.empty()) node.at("symbol").mismatch("the name of a function");
  }
  detour.replacement = static_cast<image::Replacement>(
      yaml::choice(node.at("replacement"), "replacement", kReplacements));
  const auto find = [&](std::string_view key) {
    const Node* value = node.find(key);
    if (value != nullptr && !goes_with(key, detour.replacement)) {
      value->fail("'" + value->key + "' goes only with 'replacement: " +
                  (key == "argument" ? "narrow-argument'" : "random-bytes'"));
    }
    return value;
  };
  const auto read = [&](std::string_view key, yaml::Range<uint64_t> range, int& field) {
    if (const Node* value = find(key)) field = static_cast<int>(yaml::integer(*value, range));
  };
  read("argument", kArgumentPositions, detour.narrowed_arg);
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

void add_detours(const Node& list, std::vector<image::Detour>& detours) {
  for (const Node& entry : list.list("a list such as [{symbol: f, replacement: random-bytes}]")) {
    const image::Detour detour = read_detour(entry);
    if (detour.code.empty() &&
        std::ranges::count(detours, detour.symbol, &image::Detour::symbol) > 0)
      entry.fail(policies::in_quotes(detour.symbol) + " has a detour already");
    detours.push_back(detour);
  }
}

void store_detours(const Node& value, RunOptions& run) {
  run.detours = default_detours();
  add_detours(value, run.detours);
}

schema::Json detours_schema() {
  const schema::Json position = schema::integer(kArgumentPositions);
  schema::Json detour = schema::object(
      {{"symbol", described("The function to replace", schema::text())},
       {"code",
        described("In place of a symbol: its first bytes in hex, with ?? for any", schema::text())},
       {"replacement", described("What replaces it", schema::choice(kReplacements))},
       {"buffer_arg", described("The position of its buffer argument, from 0", position)},
       {"length_arg", described("The position of its length argument, from 0", position)},
       {"length_type", described("The C type of that argument", schema::choice(kLengthTypes))},
       {"argument", described("The position of the argument to narrow, from 0", position)},
       {"returns", described("What it returns on success", schema::integer(kReturnValues))}},
      {"replacement"});
  for (const char* key : {"symbol", "code"})
    detour["oneOf"].push_back({{"required", schema::Json::array({key})}});
  return schema::list(std::move(detour));
}

}  // namespace

std::vector<image::Detour> default_detours() {
  std::vector<image::Detour> detours;
  add_detours(yaml::parse({default_detours_begin, default_detours_end}, "default.yaml"), detours);
  return detours;
}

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
