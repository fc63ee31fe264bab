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

struct Option {
  // The shape of its value. A List's flag can be repeated, and a Yaml flag takes YAML text.
  enum class Type : uint8_t { Integer, Size, Path, Text, Choice, Duration, Boolean, List, Yaml };

  std::string_view key;
  char letter = 0;  // Of the short flag, if there is one.
  Type type;
  std::string_view value_name{};                 // For help, if the type does not say it.
  policies::schema::Json (*schema)() = nullptr;  // For editors, if the type does not say it.
  policies::yaml::Range<uint64_t> range{};       // Of an Integer.
  policies::Names choices{};
  std::string_view fallback{};  // The default, as a user would write it.
  std::string_view help;
  // An option for tests is no config key, so that no deployment keeps it by mistake.
  bool is_for_tests = false;
  // Checks `value` and stores it. The value of a Choice is known to be one of `choices`.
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
std::vector<Option> detour_options();
std::vector<Option> variant_options();
std::vector<Option> recovery_options();
std::vector<Option> recording_options();
std::vector<Option> thread_options();
std::vector<Option> tolerance_options();
std::vector<Option> operation_options();
std::vector<Option> alarm_options();
std::vector<Option> rehearsal_options();

// Those of configs/detours/default.yaml.
std::vector<image::Detour> default_detours();

// Indexed by Guard.
const policies::Names& guard_names();

// The JSON Schema of a config file.
std::string config_schema();

}  // namespace tandem::config
