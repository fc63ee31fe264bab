// All that a run is told, by flags or by a config.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "ghumvee/image/detour.h"
#include "policies/policy.h"

namespace tandem::config {

enum class OnDivergence : uint8_t { Stop, Audit };

struct RunOptions {
  std::vector<std::string> command;
  int replicas = 2;
  policies::Policy policy;
  OnDivergence on_divergence = OnDivergence::Stop;
  // How long a replica may keep the others waiting, and a task the turn.
  std::chrono::milliseconds rendezvous_timeout{10'000};
  std::chrono::milliseconds stall_timeout{30'000};
  bool protection_keys = true;
  std::vector<image::Detour> detours;  // The default ones, then those of the config.
  std::string events_file;
  std::string stats_file;
  std::string pid_file;
};

}  // namespace tandem::config
