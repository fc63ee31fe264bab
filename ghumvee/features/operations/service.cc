#include "ghumvee/features/operations/service.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/output.h"

namespace tandem::operations {

Service::Service(config::RunOptions run_options)
    : options(std::move(run_options)),
      reporter(options.events_file, options.stats_file,
               {options.operation.syslog_socket, options.operation.shows_payloads}) {
  if (options.operation.hook.command.empty()) return;
  reporter.events().on_event = [this](std::string_view name, const std::string& line) {
    if (name == "divergence") hook_.hand_over(line + '\n');
  };
}

void Service::begin_set(tasks::World& world, std::vector<pid_t> observers) {
  world_ = &world;
  observers_ = std::move(observers);
  if (std::exchange(is_restart_due_, false)) notifier_.send("STATUS=restarted after a stop\n");
}

void Service::end_set() {
  const double scale = world_->clock.nanoseconds_per_tick();
  for (size_t row = 0; row < stats_.size(); ++row) {
    stats_[row].kinds |= world_->stats[row].kinds;
    for (size_t route = 0; route < broker::kRouteCount; ++route) {
      const auto [calls, ticks] = world_->stats[row].by_route.at(route);
      report::Tally& total = stats_[row].by_route.at(route);
      total.calls += calls;
      total.nanoseconds += static_cast<uint64_t>(static_cast<double>(ticks) * scale);
    }
  }
  world_ = nullptr;
  is_ready_ = false;
  tightening_ = {};
  progress_ = {};
  notifier_.forget_program();
}

void Service::note_restart(std::chrono::milliseconds delay, int status) {
  is_restart_due_ = true;
  options.injection = {};  // A rehearsal ends with the recovery.
  reporter.event("restart", {{"status", status}, {"delay_ms", delay.count()}});
  const std::string text = fmt::format("a fresh set of replicas starts in {} ms", delay.count());
  report::say({text});
  notifier_.send(fmt::format("STATUS={}\n", text));
}

void Service::note_signal(int signal) {
  is_stopping_ = is_stopping_ || signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
}

void Service::finish(int status) {
  hook_.finish();
  report_hook_failures();
  reporter.exit(status, stats_);
}

void Service::report_hook_failures() {
  for (const std::string& failure : hook_.take_failures())
    reporter.alert("hook-failed", "the hook has failed: " + failure);
}

void Service::look() {
  report_hook_failures();
  reporter.flush();
  relay_notifications();
  notifier_.look();
  if (world_ == nullptr) return;
  tightening_.advance(*world_);
  const bool can_be_asked = options.operation.metrics || !options.operation.control_socket.empty();
  if (is_ready_ && can_be_asked) progress_.look(*world_);
  if (is_ready_ || !has_become_ready()) return;
  is_ready_ = true;
  if (!notifier_.has_heard_ready()) notifier_.send("READY=1\n");
}

void Service::tighten(policies::Policy policy) {
  options.policy = std::move(policy);
  if (world_ != nullptr) tightening_.begin(*world_);
}

Service::State Service::state() const {
  if (is_stopping_) return State::Stopping;
  if (world_ == nullptr) return State::Restarting;
  if (progress_.is_stuck()) return State::Stuck;
  if (!is_ready_) return State::Starting;
  // Failover is for staying up, which the last replica still does.
  const bool is_meant =
      options.replicas == 1 || options.recovery.mode == config::OnDivergence::Failover;
  return is_protected() || is_meant ? State::Running : State::Unprotected;
}

bool Service::is_protected() const {
  return world_ != nullptr && std::popcount(world_->live_replicas()) > 1;
}

std::set<const tasks::Domain*> Service::domains() const {
  std::set<const tasks::Domain*> domains;
  if (world_ == nullptr) return domains;
  for (const auto& [pid, process] : world_->processes) {
    for (const tasks::Task& task : process.tasks) {
      if (task.stream()) domains.insert(task.stream().get());
    }
  }
  return domains;
}

report::Stats Service::live_stats() const {
  report::Stats stats = world_ != nullptr ? world_->stats : report::Stats(stats_.size());
  for (const tasks::Domain* domain : domains()) {
    for (size_t row = 0; row < stats.size(); ++row) {
      for (size_t route = 0; route < broker::kRouteCount; ++route)
        stats[row].by_route.at(route).calls += domain->state().counts.at(row).calls.at(route);
    }
  }
  return stats;
}

void Service::relay_notifications() {
  notifier_.relay([this](pid_t sender) {
    return world_ != nullptr && world_->find(tracee::RealPid{sender}).has_value();
  });
}

bool Service::has_become_ready() const {
  switch (options.operation.ready) {
    case config::Ready::Notified: return !notifier_.is_active() || notifier_.has_heard_ready();
    case config::Ready::Started: return true;
    case config::Ready::Forked: return world_->status == 0;
    case config::Ready::Listening: break;
  }
  const report::RowStats listens = live_stats().at(index_of(broker::find_row(SYS_listen, {})));
  return is_socket_activated() ||
         std::ranges::any_of(listens.by_route, [](report::Tally tally) { return tally.calls > 0; });
}

}  // namespace tandem::operations
