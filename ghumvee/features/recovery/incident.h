// A parting and its evidence. The report takes a while, so the survivors go on meanwhile.
#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::recovery {

using tasks::Arrival;
using tasks::Process;
using tasks::Task;
using tasks::Twin;
using tasks::World;

struct EvictedThread {
  tracee::RealPid tid{};
  uint64_t state_address = 0;
};

// A record of the stream, from shortly before or after the place where the replicas parted.
struct PastRecord {
  report::Account call;
  std::string type;
  std::string route;
  uint32_t task = 0;
  std::optional<int64_t> result;
};

struct Eviction {
  const space::Replica* replica = nullptr;
  pid_t pid = 0;  // Of its first process.
  bool was_leader = false;
};

// For a core file: the process in which a replica went wrong, with the thread that did first.
struct Remains {
  const space::Replica* replica = nullptr;
  tracee::RealPid process{};
  std::vector<EvictedThread> threads{};
  int signal = 0;
  std::string core_file{};
  std::string core_error{};
};

struct Handover {
  uint32_t to = 0;
  std::vector<pid_t> replicas;  // Leader first.
  std::chrono::microseconds took{};
};

struct Incident {
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  std::optional<report::Divergence> divergence;
  std::string cause;
  std::vector<Eviction> evictions;
  std::vector<Remains> remains;
  std::vector<PastRecord> records;
  std::vector<std::string> unchecked_calls;  // That an outvoted leader had run already.
  std::optional<Handover> handover;
  std::vector<std::function<void(const report::Divergence&)>> sequels;
  std::string failure;         // Why there was none.
  std::future<void> evidence;  // Last, because its destructor waits for the work on the others.
};

// From a leader's eviction until a follower has taken over.
struct Succession {
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  Incident* incident = nullptr;
  std::set<const tasks::Domain*> outvoted_in;  // The followers skip the rest of these streams.
};

struct Incidents {
  std::list<Incident> unreported;
  std::optional<Succession> succession;
  std::optional<std::chrono::steady_clock::time_point> caused_by_client_at;  // The latest.
};

inline Incidents& incidents_of(tasks::World& world) { return world.attached.of<Incidents>(); }

// Reports those whose evidence is ready, in their order. At the end of a run it waits for all.
void report_incidents(tasks::World& world, bool is_last_chance = false);

// Whether a client's input has just led to a stop or a containment.
bool is_clients_doing(tasks::World& world);

// For a killed thread at its exit stop, where a core file may still need it.
void release_unless_evidence(tasks::World& world, tracee::RealPid tid);

// As events, and on standard error.
void tell_of(Incident& incident, report::Reporter& reporter);

}  // namespace tandem::recovery
