// The one table of the options of a run. Flags, help, config keys and the schema derive from it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ghumvee/config/run_options.h"
#include "policies/values.h"

namespace tandem::config {

inline constexpr policies::yaml::Range<uint64_t> kReplicas{1, 8};
inline constexpr policies::yaml::Range<uint64_t> kArgumentPositions{0, 5};
inline constexpr policies::yaml::Range<uint64_t> kReturnValues{0, INT32_MAX};

struct Option {
  // The shape of its value. As a flag, Detours is written in YAML, and Choices with commas.
  enum class Type : uint8_t {
    Replicas,
    Policy,
    Path,
    Choice,
    Duration,
    Boolean,
    Detours,
    Choices,
    Injection
  };

  std::string_view key;
  char letter = 0;  // Of the short flag, if there is one.
  Type type;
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

std::span<const Option> options();

// Indexed by Detour::length_is_size_t.
const policies::Names& length_type_names();

// Indexed by image::Replacement.
const policies::Names& replacement_names();

}  // namespace tandem::config
