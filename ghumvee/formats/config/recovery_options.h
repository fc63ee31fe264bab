// What happens after a divergence.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tandem::config {

enum class OnDivergence : uint8_t { Stop, Vote, Failover, Audit };

inline constexpr std::array<std::string_view, 4> kOnDivergenceNames{"stop", "vote", "failover",
                                                                    "audit"};

struct RecoveryOptions {
  [[nodiscard]] bool replaces_leader() const {
    return mode == OnDivergence::Vote || mode == OnDivergence::Failover;
  }
  [[nodiscard]] std::string_view mode_name() const {
    return kOnDivergenceNames.at(static_cast<size_t>(mode));
  }

  OnDivergence mode = OnDivergence::Stop;
  int min_replicas = 1;
  std::string core_folder;
};

}  // namespace tandem::config
