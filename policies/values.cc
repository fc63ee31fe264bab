#include "policies/values.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>

namespace tandem::policies::yaml {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

// Largest first.
constexpr std::array<Unit, 4> kTimeUnits{{{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::array<Unit, 4> kSizeUnits{
    {{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}};
constexpr std::array<Unit, 1> kNoUnit{{{"", 1}}};

struct Quantity {
  double number = 0;
  std::string_view unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  Quantity quantity;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number)) return std::nullopt;
  // YAML 1.1 reads 010 as eight and YAML 1.2 as ten.
  if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') return std::nullopt;
  quantity.unit = {rest, text.end()};
  if (quantity.unit.starts_with(' ')) quantity.unit.remove_prefix(1);
  return quantity;
}

// The value in the smallest unit, of which it must be a whole number.
uint64_t measure(const Node& node, std::span<const Unit> units, Range<uint64_t> range,
                 std::string_view wanted) {
  const auto quantity = split_quantity(node.text(wanted));
  if (!quantity) node.mismatch(wanted);
  const auto unit = std::ranges::find(units, quantity->unit, &Unit::name);
  if (unit == units.end()) node.mismatch(wanted);
  const double exact = quantity->number * static_cast<double>(unit->factor);
  const double whole = std::round(exact);
  if (std::abs(exact - whole) > 1e-6 || whole < static_cast<double>(range.min) ||
      whole > static_cast<double>(range.max)) {
    node.mismatch(wanted);
  }
  return static_cast<uint64_t>(whole);
}

std::string in_largest_unit(uint64_t value, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](Unit u) { return value % u.factor == 0; });
  return fmt::format("{}{}", value / unit->factor, unit->name);
}

}  // namespace

void expect_document(const Node& root, const Names& keys) {
  // The version comes first: a later one explains any key that is unknown here.
  const Node* version = root.find("version");
  const std::string wanted = fmt::format("{}, the only one that this tandem reads", kFormatVersion);
  if (version != nullptr) measure(*version, kNoUnit, {kFormatVersion, kFormatVersion}, wanted);
  root.expect_keys(keys);
  if (version == nullptr) {
    root.fail(fmt::format("the key 'version' is missing; add 'version: {}'", kFormatVersion));
  }
}

uint64_t integer(const Node& node, Range<uint64_t> range) {
  return measure(node, kNoUnit, range,
                 fmt::format("a whole number from {} to {}", range.min, range.max));
}

double fraction(const Node& node) {
  constexpr std::string_view kWanted = "a fraction such as 0.25 or 25%";
  const auto quantity = split_quantity(node.text(kWanted));
  if (!quantity || (!quantity->unit.empty() && quantity->unit != "%")) node.mismatch(kWanted);
  const double value = quantity->unit.empty() ? quantity->number : quantity->number / 100;
  if (value < 0 || value > 1) node.mismatch(kWanted);
  return value;
}

bool boolean(const Node& node) {
  constexpr std::string_view kWanted = "true or false (or on or off)";
  const auto is = [&](const char* word) {
    return strcasecmp(node.text(kWanted).c_str(), word) == 0;
  };
  if (is("true") || is("yes") || is("on")) return true;
  if (is("false") || is("no") || is("off")) return false;
  node.mismatch(kWanted);
}

Duration duration(const Node& node, Range<Duration> range) {
  const std::string wanted = fmt::format("a duration from {} to {} with its unit (ms, s, m or h)",
                                         duration_text(range.min), duration_text(range.max));
  const Range<uint64_t> bounds{static_cast<uint64_t>(range.min.count()),
                               static_cast<uint64_t>(range.max.count())};
  return Duration(measure(node, kTimeUnits, bounds, wanted));
}

uint64_t byte_size(const Node& node, Range<uint64_t> range) {
  return measure(node, kSizeUnits, range,
                 fmt::format("a size from {} to {}, in bytes, KiB, MiB or GiB",
                             byte_size_text(range.min), byte_size_text(range.max)));
}

size_t choice(const Node& node, std::string_view what, const Names& names) {
  if (node.type != Node::Type::Scalar) node.mismatch(fmt::format("the name of one {}", what));
  return expect_known(what, node.scalar, names, node.where());
}

std::string path(const Node& node) {
  if (node.text("a path").empty()) node.mismatch("a path");
  return std::filesystem::path(*node.source).parent_path() / node.scalar;
}

std::string duration_text(Duration value) { return in_largest_unit(value.count(), kTimeUnits); }

std::string byte_size_text(uint64_t bytes) { return in_largest_unit(bytes, kSizeUnits); }

}  // namespace tandem::policies::yaml
