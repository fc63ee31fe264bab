#include "ghumvee/front/monitor/replica_set.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>

#include "ghumvee/core/lockstep/rendezvous.h"
#include "ghumvee/core/tasks/startup.h"
#include "ghumvee/features/filters/own_filters.h"
#include "ghumvee/features/forensics/forensics.h"
#include "ghumvee/features/heap/diverse_heap.h"
#include "ghumvee/features/helpers/helpers.h"
#include "ghumvee/features/masking/masking.h"
#include "ghumvee/features/operations/doorkeeper.h"
#include "ghumvee/features/parallel/parallel_threads.h"
#include "ghumvee/features/recovery/arbiter.h"
#include "ghumvee/features/recovery/audit.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/containment.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/features/recovery/succession.h"
#include "ghumvee/features/sharing/sharing.h"
#include "ghumvee/features/variants/consultation.h"
#include "ghumvee/front/monitor/stops.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;

// Signals and timers get their turn after this many stops.
constexpr int kStopsInARow = 256;

UniqueFd open_pid_file(const std::string& path) {
  if (path.empty()) return {};
  return UniqueFd(
      checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "write " + path));
}

}  // namespace

ReplicaSet::ReplicaSet(operations::Service& service, std::function<void(int)> on_main_end)
    : service_(service),
      world_(service.options, service.reporter),
      main_(world_, service, std::move(on_main_end)) {
  const auto attach = [this](std::unique_ptr<tasks::Feature> feature) {
    if (feature) world_.features.push_back(features_.emplace_back(std::move(feature)).get());
  };
  // A call that a filter stops concerns no other feature. Continuity comes before the couriers,
  // since it reads the leader's registers and the launch of a courier overwrites them. Those that
  // may answer a call come before those that record it.
  attach(filters::own_filters(world_));
  attach(recovery::continuity(world_));
  world_.features.push_back(&couriers_);
  attach(lockstep::temporal_exemptions(world_));
  attach(variants::consultations(world_));
  attach(masking::address_masking(world_));
  attach(sharing::changing_files());
  attach(sharing::shared_files(world_));
  attach(sharing::segments(world_));
  attach(helpers::unreplicated_helpers(world_));
  attach(recovery::audit(world_));
  attach(heap::diverse_heap(world_));
  attach(parallel::parallel_threads(world_));
  if (world_.options.holds_listeners()) world_.features.push_back(&service_.listeners);
  attach(forensics::investigator(world_));
  attach(recovery::containment(world_));
  attach(operations::doorkeeper(world_, service_.bans));
  attach(journal::transfers(world_));
  world_.features.insert(world_.features.end(), {&journal::Journal::of(world_), &recording_});
  attach(recovery::arbiter(world_));
  if (world_.options.operation.ends_with != config::EndsWith::All)
    world_.features.push_back(&main_);
  service_.begin_set(world_, recording_.observer_groups());
}

ReplicaSet::~ReplicaSet() {
  world_.kill_all();
  world_.tell(&tasks::Feature::on_end);
  recording_.finish(ending_.status);
  world_.reaper.reap_all();
  world_.processes.clear();
  service_.end_set();
}

ReplicaSet::Ending ReplicaSet::run(const Inheritance& inheritance) {
  try {
    start(inheritance);
    service_.look();
    // From within the loop, which then cancels the timer however the set ends.
    service_.loop.wake_within(0ms, [this] { handle_stops(); });
    service_.loop.run();
    service_.look();  // A program that forks is ready even if it leaves nothing running.
    // A script that only wraps the server fails when that is contained.
    const bool is_stop = world_.status != 0 &&
                         service_.state() != operations::Service::State::Stopping &&
                         recovery::is_clients_doing(world_);
    ending_ = {is_stop ? kDiverged : world_.status.value_or(kOwnError), is_stop, is_stop};
    if (!is_stop) ending_.main_status = main_.status();
  } catch (const tasks::Stopped& stopped) {
    ending_ = {stopped.status, true, recovery::is_clients_doing(world_)};
    if (world_.options.holds_listeners()) service_.listeners.take_from(world_);
  } catch (const Error& error) {
    ending_.status = error.status();
    report_last_incidents();
    throw;
  }
  report_last_incidents();
  return ending_;
}

void ReplicaSet::report_last_incidents() {
  world_.kill_all();
  recovery::report_incidents(world_, true);
}

void ReplicaSet::on_signal(const signalfd_siginfo& signal) {
  if (forwarding_.forward(signal)) service_.note_signal(static_cast<int>(signal.ssi_signo));
  if (signal.ssi_signo != SIGCHLD) return;
  world_.reaper.expect(static_cast<tracee::RealPid>(signal.ssi_pid));
  handle_stops();
}

void ReplicaSet::start(const Inheritance& inheritance) {
  const UniqueFd pid_file = open_pid_file(world_.options.pid_file);
  // A child of a process that is not dumpable cannot be traced.
  prctl(PR_SET_DUMPABLE, 1);
  tasks::Task& task = launch(world_, inheritance);
  recording_.start();
  descriptor_limit_.emplace(RLIMIT_NOFILE);
  announce(task, pid_file);
  if (!world_.options.operation.restart.is_on) drop_inherited_descriptors();
  // Closes ghumvee's memory and descriptors to replicas of the same user.
  prctl(PR_SET_DUMPABLE, 0);
  if (tasks::start_program(world_, task)) lockstep::begin_lockstep(world_, task);
}

void ReplicaSet::announce(const tasks::Task& task, const UniqueFd& pid_file) {
  const config::RunOptions& options = world_.options;
  if (pid_file) {
    const std::string line = fmt::format("{}\n", raw(task.tid()));
    checked(write(pid_file.get(), line.data(), line.size()), "write " + options.pid_file);
  }
  std::vector<pid_t> pids;
  for (const tasks::Twin* twin : task.crew) pids.push_back(raw(twin->process));
  world_.reporter.start(pids, options.command, options.policy.name, options.recovery.mode_name());
}

void ReplicaSet::handle_stops() {
  int left = kStopsInARow;
  for (; left > 0; --left) {
    const std::optional<tracee::Stop> stop =
        left == kStopsInARow ? world_.reaper.poll() : world_.reaper.poll_patiently();
    if (!stop) break;
    if (stop->is_death()) service_.before_death();
    handle_stop(world_, forwarding_, *stop);
    if (stop->is_death() || world_.live_replicas() != settled_replicas_) settle();
  }
  if (world_.is_between_leaders()) {
    recovery::advance_succession(world_);
    settle();
  }
  if (world_.processes.empty() &&
      std::ranges::none_of(world_.features, &tasks::Feature::prolongs_run))
    return service_.loop.stop();
  const bool is_in_a_hurry = is_draining_ || watchdog_.is_in_a_hurry();
  const auto delay = left == 0 ? 0ms : is_in_a_hurry ? 1ms : operations::kLookInterval;
  service_.loop.wake_within(delay, [this] {
    watchdog_.look();
    recovery::report_incidents(world_);
    settle();
    service_.look();
    handle_stops();
  });
}

// After a death or an eviction, tasks may no longer have to wait.
void ReplicaSet::settle() {
  if (std::exchange(settled_replicas_, world_.live_replicas()) != world_.live_replicas())
    world_.poke_all();
  world_.tell(&tasks::Feature::look);
  is_draining_ = settle_deaths(world_);
}

}  // namespace tandem::monitor
