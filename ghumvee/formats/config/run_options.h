// All that a run is told, by flags or by a config.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "broker/injection.h"
#include "ghumvee/formats/config/operation_options.h"
#include "ghumvee/formats/config/recording_options.h"
#include "ghumvee/formats/config/recovery_options.h"
#include "ghumvee/formats/config/thread_options.h"
#include "ghumvee/formats/config/variant_options.h"
#include "ghumvee/platform/image/detour.h"
#include "policies/policy.h"

namespace tandem::config {

enum class Layout : uint8_t { Partitioned, Shuffled, Kernel };

// What the red-team harness can switch off, to show that its scenarios depend on it.
enum class Guard : uint8_t {
  Token,           // A call from IP-MON's code without the token is a violation.
  MonitorMemory,   // ghumvee refuses calls that name the monitor's addresses.
  SignalFrame,     // A signal frame cannot open the protection key.
  KeyGadgets,      // Nor can instructions in the program's code.
  Procfs,          // Revealing files of procfs are refused or rewritten.
  Pids,            // Followers and ghumvee cannot be named in calls.
  SharedMappings,  // Files cannot be mapped shared and writable.
  TokenScope,      // IP-MON's token opens no call with an effect, unless the policy relaxes it.
  Outboxes,        // A replica can write no outbox but its own.
  CourierCopy,     // The courier sends from the copy that it has compared.
  ParcelOrder,     // No lockstep call overtakes agreed output.
};

struct RunOptions {
  [[nodiscard]] bool has(Guard guard) const {
    return (disabled_guards >> static_cast<unsigned>(guard) & 1U) == 0;
  }

  // With its program and arguments filled in, also for a replica that is like the leader.
  [[nodiscard]] Variant variant_of(uint32_t replica) const;

  std::vector<std::string> command;
  int replicas = 2;
  policies::Policy policy;
  // How long a replica may keep the others waiting, and a task the turn.
  std::chrono::milliseconds rendezvous_timeout{10'000};
  std::chrono::milliseconds stall_timeout{30'000};
  Layout layout = Layout::Partitioned;
  bool refuses_fixed_code = false;
  bool protection_keys = true;
  uint32_t disabled_guards = 0;  // One bit for each.
  broker::Injection injection;
  std::vector<image::Detour> detours;  // The default ones, then those of the config.
  std::string events_file;
  std::string stats_file;
  std::string pid_file;
  VariantOptions variants;
  RecoveryOptions recovery;
  RecordingOptions recording;
  ThreadOptions threads;
  OperationOptions operation;
};

}  // namespace tandem::config
