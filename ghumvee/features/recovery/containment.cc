#include "ghumvee/features/recovery/containment.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/report/output.h"

namespace tandem::recovery {
namespace {

using tasks::Decision;

// A worker's successor has the same layouts, so each attempt teaches an attacker something. A
// wrong guess may crash all replicas alike, which is why such crashes count too.
class Containment final : public tasks::Feature {
 public:
  explicit Containment(World& world) : world_(world) {}

  void mitigate(Task& task, Decision& decision) override {
    const auto is_first = [this](const Process* each) { return each->pid == world_.first_process; };
    if (std::ranges::none_of(world_.domain_of(task.process), is_first) && ++guesses_ <= limit_)
      decision = {Decision::Kind::EndDomain};
  }

  void on_parting(Task& task, tasks::Parting& parting) override {
    if (guesses_ > limit_) warn_of_limit();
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

  void on_death(Process& process, int status) override {
    const tracee::SignalSet crashes = tasks::kFaultSignals | tracee::set_of(SIGABRT);
    if (WIFSIGNALED(status) && (crashes & tracee::set_of(WTERMSIG(status))) != 0 &&
        process.pid != world_.first_process)
      ++guesses_;
  }

  void look() override {
    if (guesses_ <= limit_) return;
    warn_of_limit();
    incidents_of(world_).caused_by_client_at = std::chrono::steady_clock::now();
    throw tasks::Stopped{kDiverged};
  }

 private:
  void warn_of_limit() const {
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
