#include "ghumvee/features/recovery/containment.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/platform/base/sockets.h"

namespace tandem::recovery {
namespace {

using tasks::Decision;
using Clock = std::chrono::steady_clock;

struct LatestFault {
  Clock::time_point at;
};

// A domain that serves clients, with no server above it, is the server itself. A script or a
// daemon's first process would not start it again.
bool can_be_replaced(World& world, const Process& diverged) try {
  const auto serves = [](UniqueFd socket) { return serves_clients(socket.get()); };
  const std::vector<Process*> domain = world.domain_of(diverged);
  const auto is_member = [&domain](tasks::VisiblePid pid) {
    return std::ranges::count(domain, pid, &Process::pid) != 0;
  };
  if (is_member(world.first_process) || domain.size() == world.processes.size()) return false;
  return std::ranges::none_of(domain, [&](Process* member) {
    const Task* task = member->living_task();
    return task != nullptr && !is_member(member->parent) &&
           !tasks::has_socket_in_line(world, member->parent, serves) &&
           tasks::has_socket(*task, serves);
  });
} catch (const Error&) {
  return false;
}

// A worker's successor has the same layouts, so each attempt teaches an attacker something. A
// wrong guess may crash all replicas alike, which is why such crashes count too.
class Containment final : public tasks::Feature {
 public:
  explicit Containment(World& world) : world_(world) {}

  void mitigate(Task& task, Decision& decision) override {
    if (can_be_replaced(world_, task.process) && ++guesses_ <= limit_)
      decision = {Decision::Kind::EndDomain};
  }

  void on_parting(Task& task, tasks::Parting& parting) override {
    if (guesses_ > limit_) stop_at_limit();
    if (parting.decision.kind != Decision::Kind::EndDomain) return;
    std::vector<pid_t> pids;
    for (const Process* process : world_.domain_of(task.process)) pids.push_back(raw(process->pid));
    parting.sequels.emplace_back([&reporter = world_.reporter, pids,
                                  left = limit_ - guesses_](const report::Divergence& divergence) {
      reporter.event(
          "containment",
          {{"signature", signature_of(divergence)}, {"pids", pids}, {"guesses_left", left}});
      report::say({fmt::format("ended only pid {} in all replicas; the others go on",
                               fmt::join(pids, ", "))});
    });
  }

  void on_fault(Task& task, int /*signal*/, uint64_t /*instruction*/) override {
    task.process.attached.of<LatestFault>().at = Clock::now();
  }

  // A handler may end the process in any way. One that goes on for long has been no guess.
  void on_death(Process& process, int status) override {
    const bool has_crashed =
        (WIFSIGNALED(status) && (tasks::kCrashSignals & tracee::set_of(WTERMSIG(status))) != 0) ||
        Clock::now() - process.attached.of<LatestFault>().at < std::chrono::seconds(1);
    if (has_crashed && process.pid != world_.first_process && !process.life.is_contained())
      ++guesses_;
  }

  void look() override {
    if (guesses_ <= limit_) return;
    stop_at_limit();
    throw tasks::Stopped{kDiverged};
  }

 private:
  // Workers need not read from a client themselves, so this stop always counts as a client's.
  void stop_at_limit() const {
    incidents_of(world_).caused_by_client_at = Clock::now();
    world_.reporter.alert(
        "contain-limit",
        fmt::format("more than {} processes have diverged or crashed under one set of layouts, so "
                    "the whole set is stopped",
                    limit_));
  }

  World& world_;
  uint64_t limit_ = world_.options.recovery.contain_limit;
  uint64_t guesses_ = 0;
};

}  // namespace

std::unique_ptr<tasks::Feature> containment(World& world) {
  if (world.options.recovery.mode != config::OnDivergence::Contain) return nullptr;
  return std::make_unique<Containment>(world);
}

}  // namespace tandem::recovery
