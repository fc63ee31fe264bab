// The one table of the options of a run. Flags, help, config keys and the schema derive from it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ghumvee/formats/config/run_options.h"
#include "policies/schema.h"
#include "policies/values.h"

namespace tandem::config {

inline constexpr policies::yaml::Range<uint64_t> kReplicas{1, 8};
inline constexpr policies::yaml::Range<uint64_t> kArgumentPositions{0, 5};
inline constexpr policies::yaml::Range<uint64_t> kReturnValues{0, INT32_MAX};

struct Option {
  // The shape of its value. The flag of a List can be repeated, and that of Yaml is written in it.
  enum class Type : uint8_t { Integer, Size, Path, Text, Choice, Duration, Boolean, List, Yaml };

  std::string_view key;
  char letter = 0;  // Of the short flag, if there is one.
  Type type;
  std::string_view value_name{};                 // For help, if the type does not say it.
  policies::schema::Json (*schema)() = nullptr;  // Likewise for editors.
  policies::yaml::Range<uint64_t> range{};       // Of an Integer.
  policies::Names choices{};
  std::string_view fallback{};  // The default, as a user would write it.
  std::string_view help;
  bool is_for_tests =
      false;  // Then it is no config key, so that no deployment keeps it by mistake.
  // Checks `value` and stores it. One of `choices` is already checked.
  void (*store)(const policies::yaml::Node& value, RunOptions& options);

  // "--pid-file" for pid_file.
  [[nodiscard]] std::string flag() const;
  // "FILE", or "stop|audit".
  [[nodiscard]] std::string placeholder() const;
  // Throws policies::BadInput.
  void apply(const policies::yaml::Node& value, RunOptions& options) const;
};

// Options are stored in this order, so each can check itself against the earlier ones.
std::span<const Option> options();

// The parts of that table that have files of their own.
std::vector<Option> variant_options();
std::vector<Option> recovery_options();
std::vector<Option> recording_options();
std::vector<Option> thread_options();
std::vector<Option> operation_options();

policies::schema::Json detours_schema();

// Indexed by Detour::length_is_size_t.
const policies::Names& length_type_names();

// Indexed by image::Replacement.
const policies::Names& replacement_names();

}  // namespace tandem::config
