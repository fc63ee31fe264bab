// What a rule may ask about a call beyond its row and its kinds of descriptor.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/row.h"
#include "policies/path_globs.h"
#include "policies/yaml.h"

namespace tandem::policies {

// What the conditions on a row can be about.
enum class Subject : uint8_t { None, Path, Socket, Protection };

Subject subject_of(const broker::Row& row);

// The answers for one call. Only those on its row's subject count.
struct Facts {
  std::string path{};      // See policies/path_names.h.
  std::string own_path{};  // The same under /proc/self, if it is in the caller's folder of procfs.
  int family = 0;
  int type = 0;
  int protection = 0;
};

// All but the paths, which only the monitor can find.
Facts facts_in(const broker::Row& row, const broker::Arguments& arguments);

struct Condition {
  [[nodiscard]] bool holds(const Facts& facts) const;
  // Such as {"families", {"AF_INET", "AF_INET6"}}, for each key that the rule has.
  [[nodiscard]] std::vector<std::pair<std::string_view, Names>> keys() const;
  bool operator==(const Condition&) const = default;

  Subject subject = Subject::None;
  std::vector<std::string> patterns;  // As they were written.
  PathGlobs paths;
  std::vector<int> families;  // Any, if there are none. The same holds for the types.
  std::vector<int> types;
  int protection = 0;  // All of these bits.
};

struct Constant {
  std::string_view name;
  int value;
};

// The words of one key.
struct Constants : std::vector<Constant> {
  [[nodiscard]] Names names() const;
  [[nodiscard]] Names names_of(const std::vector<int>& values) const;
};
const Constants& socket_families();
const Constants& socket_types();
const Constants& protections();
Names protection_names(int bits);

// Null if the rule has none. Throws BadInput.
std::shared_ptr<const Condition> read_condition(const yaml::Node& rule);

}  // namespace tandem::policies
