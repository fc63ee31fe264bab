#include "ghumvee/monitor/run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>

#include "ghumvee/lockstep/rendezvous.h"
#include "ghumvee/loop/event_loop.h"
#include "ghumvee/monitor/deaths.h"
#include "ghumvee/monitor/launch.h"
#include "ghumvee/monitor/recording.h"
#include "ghumvee/monitor/stops.h"
#include "ghumvee/monitor/watchdog.h"
#include "ghumvee/tasks/startup.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;

// Signals and timers get their turn after this many stops.
constexpr int kStopsInARow = 256;

class Monitor {
 public:
  explicit Monitor(const config::RunOptions& options)
      : reporter_(options.events_file, options.stats_file), world_(options, reporter_) {}

  int run() {
    int status = kOwnError;
    try {
      start();
      loop_.run();
      status = world_.status.value_or(kOwnError);
    } catch (const tasks::Stopped& stopped) {
      status = stopped.status;
    } catch (const Error& error) {
      finish(error.status());
      throw;
    }
    finish(status);
    return status;
  }

 private:
  void start() {
    const UniqueFd pid_file = open_pid_file();
    Inheritance inheritance{{}, tasks::SignalActions::inherited()};
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &inheritance.signal_mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    loop_.on_signals(signals, [this](const signalfd_siginfo& signal) {
      forwarding_.forward(signal);
      if (signal.ssi_signo == SIGCHLD) handle_stops();
    });

    tasks::Task& task = launch(world_, inheritance);
    recording_.start();
    announce(task, pid_file);
    drop_inherited_descriptors();
    // Closes ghumvee's memory and descriptors to replicas of the same user.
    prctl(PR_SET_DUMPABLE, 0);
    if (tasks::start_program(world_, task)) lockstep::begin_lockstep(world_, task);
    handle_stops();
  }

  [[nodiscard]] UniqueFd open_pid_file() const {
    const std::string& path = world_.options.pid_file;
    if (path.empty()) return {};
    return UniqueFd(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644),
                            "write " + path));
  }

  void announce(const tasks::Task& task, const UniqueFd& pid_file) {
    const config::RunOptions& options = world_.options;
    if (pid_file) {
      const std::string line = fmt::format("{}\n", raw(task.tid()));
      checked(write(pid_file.get(), line.data(), line.size()), "write " + options.pid_file);
    }
    std::vector<pid_t> pids;
    for (const tasks::Twin* twin : task.crew) pids.push_back(raw(twin->process));
    world_.reporter.start(pids, options.command, options.policy.name, options.recovery.mode_name());
  }

  void handle_stops() {
    int left = kStopsInARow;
    for (; left > 0; --left) {
      const std::optional<tracee::Stop> stop =
          left == kStopsInARow ? world_.reaper.poll() : world_.reaper.poll_patiently();
      if (!stop) break;
      handle_stop(world_, forwarding_, *stop);
      if (stop->is_death() || world_.live_replicas != settled_replicas_) settle();
    }
    if (world_.processes.empty()) return loop_.stop();
    const bool is_in_a_hurry = is_draining_ || watchdog_.is_in_a_hurry();
    loop_.wake_within(left == 0       ? 0ms
                      : is_in_a_hurry ? 1ms
                                      : 50ms,
                      [this] {
                        watchdog_.look();
                        recording_.look();
                        settle();
                        handle_stops();
                      });
  }

  // After a death or an eviction, tasks may no longer have to wait.
  void settle() {
    if (std::exchange(settled_replicas_, world_.live_replicas) != world_.live_replicas)
      world_.poke_all();
    is_draining_ = settle_deaths(world_);
  }

  void finish(int status) {
    world_.kill_all();
    recording_.finish(status);
    world_.reaper.reap_all();
    world_.processes.clear();
    const double scale = world_.clock.nanoseconds_per_tick();
    for (report::RowStats& row : world_.stats) {
      for (report::Tally& tally : row.by_route) {
        tally.nanoseconds = static_cast<uint64_t>(static_cast<double>(tally.nanoseconds) * scale);
      }
    }
    world_.reporter.exit(status, world_.stats);
  }

  report::Reporter reporter_;
  tasks::World world_;
  Recording recording_{world_};
  loop::EventLoop loop_;
  Forwarding forwarding_{world_};
  Watchdog watchdog_{world_};
  uint32_t settled_replicas_ = world_.live_replicas;
  bool is_draining_ = false;
};

}  // namespace

int run(const config::RunOptions& options) { return Monitor(options).run(); }

}  // namespace tandem::monitor
