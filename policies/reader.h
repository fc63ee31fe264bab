// From YAML to a Definition, through every `extends`. Everything here throws BadInput.
#pragma once

#include <string>

#include "policies/definition.h"
#include "policies/values.h"

namespace tandem::policies {

inline constexpr yaml::Range<uint64_t> kBufferBytes{64 << 10, 1 << 30};
inline constexpr yaml::Range<uint64_t> kLeadRecords{2, 1 << 24};
inline constexpr yaml::Range<uint64_t> kThresholds{1, 1'000'000'000};
inline constexpr yaml::Range<yaml::Duration> kTimes{yaml::Duration(1), std::chrono::minutes(1)};
inline constexpr uint32_t kWholeShare = 65536;

// `reference` names a preset or a file.
Definition read_policy(const yaml::Node& reference);
Definition read_policy(const std::string& reference);

// A policy whose text is at hand.
Definition read_policy_text(std::string_view text, const std::string& source);

}  // namespace tandem::policies
