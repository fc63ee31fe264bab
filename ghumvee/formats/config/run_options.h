// All that a run is told, by flags or by a config.
#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/injection.h"
#include "broker/spelling.h"
#include "ghumvee/platform/base/ip_address.h"
#include "ghumvee/platform/image/detour.h"
#include "policies/policy.h"
#include "policies/rules/rule.h"

namespace tandem::config {

enum class Layout : uint8_t { Partitioned, Shuffled, Kernel, Code };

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

// A replica that is unlike the leader. What is not set here is as in the leader.
struct Variant {
  std::string program;
  std::optional<std::vector<std::string>> arguments;
  std::vector<std::pair<std::string, std::string>> environment;  // On top of the leader's.
};

struct VariantOptions {
  // Whether any of the rules bears on replicas that vote.
  [[nodiscard]] bool has_rules_for_voters() const;

  std::vector<Variant> list;  // They are the last replicas, and count in RunOptions::replicas.
  rules::RuleSet rules;
};

enum class OnDivergence : uint8_t { Stop, Vote, Failover, Audit, Contain };

inline constexpr std::array<std::string_view, 5> kOnDivergenceNames{"stop", "vote", "failover",
                                                                    "audit", "contain"};

// What happens after a divergence.
struct RecoveryOptions {
  [[nodiscard]] bool replaces_leader() const {
    return mode == OnDivergence::Vote || mode == OnDivergence::Failover;
  }
  [[nodiscard]] bool evicts() const { return replaces_leader() || mode == OnDivergence::Audit; }
  [[nodiscard]] std::string_view mode_name() const {
    return kOnDivergenceNames.at(static_cast<size_t>(mode));
  }

  OnDivergence mode = OnDivergence::Stop;
  int min_replicas = 1;
  uint64_t contain_limit = 0;
  std::string core_folder;
};

// Recording, and the observers that follow it.
struct RecordingOptions {
  [[nodiscard]] bool is_wanted() const { return !file.empty() || !observers.empty(); }

  std::string file;
  uint64_t limit_bytes = UINT64_MAX;
  std::vector<std::vector<std::string>> observers;
  uint64_t observer_buffer_bytes = 0;
  bool waits_for_observers = false;
};

// For whole paths. In these `*` also matches a slash.
struct PathPatterns {
  [[nodiscard]] bool match(const std::string& path) const;

  std::vector<std::string> list;
};

struct MaskingOptions {
  broker::Masking mode = broker::Masking::InLogs;
  PathPatterns logs;
  PathPatterns unchecked_files;
};

struct HeapOptions {
  bool is_diverse = false;
  uint64_t quarantine_bytes = 0;
  bool has_fences = false;
};

struct ThreadOptions {
  bool are_parallel = false;
  // Shared memory does not make processes one domain.
  bool has_independent_processes = false;
};

struct RestartOptions {
  bool is_on = false;
  std::chrono::milliseconds delay{100};
  uint64_t limit = 5;
  std::chrono::milliseconds window{60'000};
  bool limits_clients = true;  // Otherwise the stops that clients cause do not count.
};

struct BanOptions {
  [[nodiscard]] bool is_on() const { return duration.count() != 0; }

  std::chrono::milliseconds duration{};
  std::vector<IpNetwork> exceptions;
};

struct HookOptions {
  std::vector<std::string> command;
  std::chrono::milliseconds timeout{};
};

struct Endpoint {
  std::string host;
  uint16_t port = 0;
};

// When the program counts as ready.
enum class Ready : uint8_t { Notified, Listening, Started, Forked };

// Whose end is the run's, as seen from outside.
enum class EndsWith : uint8_t { All, First, Daemon };

// What the program may do, where that differs from tandem.
struct RightsOptions {
  bool honours_setuid = false;
  std::vector<int> withheld_capabilities;
};

// How tandem runs as a service.
struct OperationOptions {
  RestartOptions restart;
  BanOptions ban;
  HookOptions hook;
  std::string control_socket;
  std::optional<Endpoint> metrics;
  std::string syslog_socket;
  bool shows_payloads = true;
  Ready ready = Ready::Notified;
  EndsWith ends_with = EndsWith::All;
  std::string daemon_pid_file;
  int reload_signal = SIGHUP;  // 0 if the program cannot reload.
};

struct RunOptions {
  [[nodiscard]] bool has(Guard guard) const {
    return (disabled_guards >> static_cast<unsigned>(guard) & 1U) == 0;
  }

  [[nodiscard]] bool holds_listeners() const {
    return recovery.mode == OnDivergence::Contain && operation.restart.is_on;
  }

  // What any replica runs. The program and the arguments are always filled in.
  [[nodiscard]] Variant variant_of(uint32_t replica) const;

  std::vector<std::string> command;
  int replicas = 2;
  policies::Policy policy;
  bool shows_every_close = false;  // No descriptor is closed or replaced outside lockstep.
  // How long a replica may keep the others waiting, and a task the turn.
  std::chrono::milliseconds rendezvous_timeout{10'000};
  std::chrono::milliseconds stall_timeout{30'000};
  Layout layout = Layout::Partitioned;
  int window_tebibytes = 1;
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
  HeapOptions heap;
  ThreadOptions threads;
  MaskingOptions masking;
  PathPatterns shared_files;
  PathPatterns unreplicated;
  RightsOptions rights;
  OperationOptions operation;
};

}  // namespace tandem::config
