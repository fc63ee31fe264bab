// One set of replicas, from their launch to their end.
#pragma once

#include "ghumvee/features/delivery/couriers.h"
#include "ghumvee/features/operations/main_process.h"
#include "ghumvee/features/operations/service.h"
#include "ghumvee/front/monitor/forwarding.h"
#include "ghumvee/front/monitor/launch.h"
#include "ghumvee/front/monitor/recording.h"
#include "ghumvee/front/monitor/watchdog.h"
#include "ghumvee/platform/base/raised_limit.h"

namespace tandem::monitor {

class ReplicaSet {
 public:
  struct Ending {
    int status;
    bool is_stop;  // tandem has ended the replicas, and the program would have gone on.
    bool is_by_client = false;
    std::optional<int> main_status{};  // As wait gives it, if that is why the set has ended.
  };

  // `on_main_end` is as for MainProcess.
  ReplicaSet(operations::Service& service, std::function<void(int status)> on_main_end);
  // Leaves no replica behind.
  ~ReplicaSet();

  // Throws Error.
  Ending run(const Inheritance& inheritance);
  void on_signal(const signalfd_siginfo& signal);

 private:
  void start(const Inheritance& inheritance);
  void announce(const tasks::Task& task, const UniqueFd& pid_file);
  void report_last_incidents();
  void handle_stops();
  void settle();

  operations::Service& service_;
  std::optional<RaisedLimit> descriptor_limit_;
  tasks::World world_;
  Recording recording_{world_};
  delivery::Couriers couriers_{world_, service_.loop};
  operations::MainProcess main_;
  std::vector<std::unique_ptr<tasks::Feature>> features_;
  Forwarding forwarding_{world_};
  Watchdog watchdog_{world_};
  uint32_t settled_replicas_ = world_.live_replicas();
  Ending ending_{kOwnError, false};
  bool is_draining_ = false;
};

}  // namespace tandem::monitor
