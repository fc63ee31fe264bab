#include "ghumvee/front/monitor/run.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include "ghumvee/features/operations/control.h"
#include "ghumvee/features/operations/metrics.h"
#include "ghumvee/features/operations/restarts.h"
#include "ghumvee/front/monitor/figurehead.h"
#include "ghumvee/front/monitor/replica_set.h"
#include "policies/values.h"

namespace tandem::monitor {
namespace {

using operations::Service;
using Clock = operations::Restarts::Clock;

class Monitor {
 public:
  Monitor(const config::RunOptions& options, Figurehead* figurehead)
      : figurehead_(figurehead), service_(options) {}

  int run() {
    int status = kOwnError;
    try {
      take_signals();
      open_endpoints();
      status = run_sets();
    } catch (const Error& error) {
      finish(error.status());
      throw;
    } catch (const std::bad_alloc&) {
      finish(kOwnError);
      throw Error("out of memory; the replicas were stopped");
    } catch (const std::exception&) {
      finish(kOwnError);
      throw;
    }
    finish(status);
    if (figurehead_ != nullptr && main_status_) figurehead_->end_after_monitor(*main_status_);
    return status;
  }

 private:
  void take_signals() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &inheritance_.signal_mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    service_.loop.on_signals(signals, [this](const signalfd_siginfo& signal) {
      if (figurehead_ == nullptr || !figurehead_->is_copy(signal)) on_signal(signal);
    });
    if (figurehead_ == nullptr) return;
    figurehead_watch_.emplace(service_.loop, figurehead_->descriptor(), [this] {
      while (const auto signal = figurehead_->take_signal()) on_signal(*signal);
    });
  }

  void open_endpoints() {
    const config::OperationOptions& options = service_.options.operation;
    if (options.metrics) metrics_.emplace(service_, *options.metrics);
    if (!options.control_socket.empty())
      control_.emplace(service_, [this](const signalfd_siginfo& signal) { on_signal(signal); });
  }

  void on_signal(const signalfd_siginfo& signal) {
    if (set_) return set_->on_signal(signal);
    service_.note_signal(static_cast<int>(signal.ssi_signo));
  }

  int run_sets() {
    const std::string recording = service_.options.recording.file;
    for (uint64_t restarts = 1;; ++restarts) {
      const ReplicaSet::Ending ending =
          set_.emplace(service_, [this](int status) { let_figurehead_go(status); })
              .run(inheritance_);
      set_.reset();
      main_status_ = ending.main_status;
      if (!ending.is_stop || !await_restart(ending)) return ending.status;
      // The recording of a stop is the one that is worth keeping.
      if (!recording.empty())
        service_.options.recording.file = fmt::format("{}.{}", recording, restarts);
    }
  }

  // False if there is to be none.
  bool await_restart(const ReplicaSet::Ending& ending) {
    const config::RestartOptions& options = service_.options.operation.restart;
    if (!options.is_on || service_.state() == Service::State::Stopping) return false;
    const std::optional<std::chrono::milliseconds> delay =
        restarts_.book(Clock::now(), ending.is_by_client);
    if (!delay) {
      service_.reporter.alert(
          "restart-limit", fmt::format("no further restart: the limit is {} in {}", options.limit,
                                       policies::yaml::duration_text(options.window)));
      return false;
    }
    service_.note_restart(*delay, ending.status);
    for (const auto due = Clock::now() + *delay; Clock::now() < due;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
      service_.loop.wake_within(std::min(left, operations::kLookInterval),
                                [this] { service_.loop.stop(); });
      service_.loop.run();
      service_.look();
      if (service_.state() == Service::State::Stopping) return false;
    }
    return true;
  }

  // The service may now be started again, and its next monitor will need the endpoints.
  void let_figurehead_go(int status) {
    if (figurehead_ == nullptr) return;
    service_.note_signal(SIGTERM);
    metrics_.reset();
    control_.reset();
    figurehead_watch_.reset();
    std::exchange(figurehead_, nullptr)->end_now(status);
  }

  void finish(int status) {
    set_.reset();
    service_.listeners.close();
    service_.finish(status);
  }

  Figurehead* figurehead_;  // Null if there is none, or none any more.
  Service service_;
  std::optional<loop::ReadableWatch> figurehead_watch_;
  std::optional<int> main_status_;
  Inheritance inheritance_{{}, tasks::SignalActions::inherited(), operations::pid_variables()};
  operations::Restarts restarts_{service_.options.operation.restart};
  std::optional<operations::MetricsServer> metrics_;
  std::optional<operations::ControlServer> control_;
  std::optional<ReplicaSet> set_;
};

}  // namespace

int run(const config::RunOptions& options) {
  if (options.operation.ends_with == config::EndsWith::All) return Monitor(options, nullptr).run();
  Figurehead figurehead;
  return Monitor(options, &figurehead).run();
}

}  // namespace tandem::monitor
