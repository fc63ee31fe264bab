// One set of replicas, from their launch to their end.
#pragma once

#include "ghumvee/delivery/couriers.h"
#include "ghumvee/monitor/forwarding.h"
#include "ghumvee/monitor/launch.h"
#include "ghumvee/monitor/recording.h"
#include "ghumvee/monitor/watchdog.h"
#include "ghumvee/operations/service.h"

namespace tandem::monitor {

class ReplicaSet {
 public:
  struct Ending {
    int status;
    bool is_stop;  // tandem has ended the replicas, and the program would have gone on.
  };

  explicit ReplicaSet(operations::Service& service);
  // Leaves no replica behind.
  ~ReplicaSet();
  ReplicaSet(const ReplicaSet&) = delete;
  ReplicaSet& operator=(const ReplicaSet&) = delete;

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
  tasks::World world_;
  delivery::Couriers couriers_{world_, service_.loop};
  Recording recording_{world_};
  Forwarding forwarding_{world_};
  Watchdog watchdog_{world_};
  uint32_t settled_replicas_ = world_.live_replicas;
  Ending ending_{kOwnError, false};
  bool is_draining_ = false;
};

}  // namespace tandem::monitor
