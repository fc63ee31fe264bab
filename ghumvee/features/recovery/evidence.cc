// Reports incidents. Backtraces and core files are made on a thread of their own.

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/evidence/core_file.h"
#include "ghumvee/formats/report/event_log.h"

namespace tandem::recovery {
namespace {

using namespace std::chrono_literals;

// The survivors have the cores to themselves at first, and the evicted come to their exit stops.
constexpr auto kHeadStart = 10ms;
constexpr auto kPatienceWithThreads = 1s;

// A thread in IP-MON may hold the token in any register, so it is shown at the program's call.
tracee::Registers registers_of(World& world, const Remains& remains, const EvictedThread& thread) {
  tracee::Tracee tracee(world.reaper, thread.tid);
  const tracee::Registers& own = tracee.registers();
  const auto state = tracee.memory().load<broker::TaskState>(thread.state_address);
  if (state.busy == 0 && !broker::belongs_to_monitor(remains.replica->window, {own.rip, 1}))
    return own;
  tracee::Registers registers = lockstep::registers_in(state.frame);
  tracee::set_arguments(registers, state.frame.arguments());
  registers.cs = own.cs;
  registers.ss = own.ss;
  registers.fs_base = own.fs_base;
  return registers;
}

std::optional<evidence::CoreFile> core_of(World& world, Remains& remains) {
  evidence::CoreSubject subject{raw(remains.process),
                                {},
                                remains.signal,
                                [window = remains.replica->window](broker::Span span) {
                                  return broker::belongs_to_monitor(window, span);
                                }};
  for (const EvictedThread& thread : remains.threads) {
    if (world.reaper.holds(thread.tid))
      subject.threads.push_back({raw(thread.tid), registers_of(world, remains, thread)});
  }
  try {
    if (subject.threads.empty()) throw Error("the process was gone");
    return evidence::CoreFile(std::move(subject));
  } catch (const Error& error) {
    remains.core_error = error.what();
    return std::nullopt;
  }
}

void write_core(const evidence::CoreFile& core, const std::string& folder, Remains& remains) {
  const std::string path = fmt::format("{}/core.{}.{}.{}", folder, time(nullptr),
                                       remains.replica->index, raw(remains.process));
  try {
    std::ignore = core.write(path);
    remains.core_file = path;
  } catch (const Error& error) {
    remains.core_error = error.what();
  }
}

void collect(World& world, Incident& incident, std::launch how) {
  std::vector<std::pair<evidence::CoreFile, Remains*>> cores;
  for (Remains& remains : incident.remains) {
    if (auto core = core_of(world, remains)) cores.emplace_back(std::move(*core), &remains);
  }
  incident.evidence = std::async(
      how, [&incident, cores = std::move(cores), folder = world.options.recovery.core_folder,
            seen = world.reporter.events().sightings] {
        if (incident.divergence) incident.divergence->find_backtraces();
        // A client that repeats a fault must not fill the disk. Evictions are few in any case.
        if (incident.evictions.empty() && incident.divergence &&
            !seen.is_new(signature_of(*incident.divergence)))
          return;
        for (const auto& [core, remains] : cores) write_core(core, folder, *remains);
      });
}

bool are_threads_held(const World& world, const Incident& incident) {
  return std::ranges::all_of(incident.remains, [&](const Remains& remains) {
    return std::ranges::all_of(remains.threads, [&](const EvictedThread& thread) {
      return world.reaper.holds(thread.tid);
    });
  });
}

bool is_ready(World& world, Incident& incident, bool is_last_chance) {
  const auto age = [&] { return std::chrono::steady_clock::now() - incident.began; };
  const auto can_collect = [&] {
    return are_threads_held(world, incident) || age() > kPatienceWithThreads;
  };
  if (is_last_chance) {
    while (!can_collect()) world.reaper.poll_patiently();
    if (!incident.evidence.valid()) collect(world, incident, std::launch::deferred);
    return true;
  }
  if (!incident.evidence.valid() && !incidents_of(world).succession && age() > kHeadStart &&
      can_collect())
    collect(world, incident, std::launch::async | std::launch::deferred);
  return incident.evidence.valid() && incident.evidence.wait_for(0s) != std::future_status::timeout;
}

}  // namespace

void report_incidents(World& world, bool is_last_chance) {
  while (!incidents_of(world).unreported.empty() &&
         is_ready(world, incidents_of(world).unreported.front(), is_last_chance)) {
    Incident& incident = incidents_of(world).unreported.front();
    incident.evidence.get();
    tell_of(incident, world.reporter);
    for (const Remains& remains : incident.remains) {
      for (const EvictedThread& thread : remains.threads) world.reaper.release(thread.tid);
    }
    incidents_of(world).unreported.pop_front();
  }
}

void release_unless_evidence(World& world, tracee::RealPid tid) {
  for (const Incident& incident : incidents_of(world).unreported) {
    for (const Remains& remains : incident.remains) {
      if (std::ranges::count(remains.threads, tid, &EvictedThread::tid) != 0) return;
    }
  }
  world.reaper.release(tid);
}

}  // namespace tandem::recovery
