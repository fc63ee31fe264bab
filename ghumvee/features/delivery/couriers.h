// Gives each process that writes a courier, and answers for it.
#pragma once

#include <map>

#include "ghumvee/core/space/companion.h"
#include "ghumvee/core/tasks/feature.h"
#include "ghumvee/features/delivery/backlogs.h"
#include "ghumvee/features/delivery/post_memory.h"

namespace tandem::delivery {

class Couriers final : public tasks::Feature {
 public:
  Couriers(tasks::World& world, loop::EventLoop& loop);

  loop::Co<std::optional<int64_t>> before_call(tasks::Task& task,
                                               const broker::Capture& call) override;
  void after_call(tasks::Task& task, const broker::Capture& call, int64_t result) override;
  void on_clone(tasks::Task& parent, tasks::Task& child, const clone_args& request) override;
  void before_end_of_program(tasks::Task& task) override;
  bool on_request(tasks::Task& task, space::Twin& twin, broker::Request request) override;
  bool on_approval(tasks::Task& task, const space::Twin& follower,
                   const broker::RecordHeader& enter, const rules::Call& call) override;
  void on_excuse(tasks::Task& task, const space::Twin& follower,
                 const broker::RecordHeader& enter) override;
  [[nodiscard]] bool owns(tracee::RealPid pid) const override;
  void on_stop(tracee::Stop stop) override;
  bool let_go(tasks::Process& process) override;
  [[nodiscard]] bool has_work(const tasks::Process& process) const override;
  void look() override;

  // What all replicas had asked for still leaves.
  void on_end() override;

 private:
  using Clock = std::chrono::steady_clock;

  // The post lasts as long as the program of its process. Couriers may come and go.
  struct Office {
    std::weak_ptr<space::AddressSpace> space;
    std::unique_ptr<PostMemory> memory{};
    std::unique_ptr<space::Companion> courier{};
    uint32_t calls_to_wait = 0;
    bool is_barred = false;
    bool is_unanswered = false;  // The courier has stopped with a report, and may stay so.
    std::optional<Clock::time_point> awaited_since{};
  };

  Office& office_of(const tasks::Process& process);
  [[nodiscard]] uint32_t voters() const;
  bool start_courier(tasks::Task& task, Office& office);
  // Returns the courier, which is between two parcels and starts no other. Null if there is none.
  std::unique_ptr<space::Companion> recall(Office& office);
  // Answers the courier's stops for as long as the condition holds, or until it must give up.
  void attend_while(Office& office, const std::function<bool()>& condition);
  // False for a report of dissent or nonsense, at which the courier stays stopped.
  bool answer(Office& office, tracee::Stop stop);
  void judge_dissent(tasks::Process& process, uint32_t dissenters);
  [[nodiscard]] bool has_withheld_parcels(const tasks::Task& task, const PostMemory& memory) const;
  void note_closed_sockets();

  tasks::World& world_;
  std::map<tasks::VisiblePid, Office> offices_;
  Backlogs backlogs_;
  bool had_backlogs_ = false;  // Tasks may be waiting behind one.
};

// The address after the `syscall` instruction at which the courier's token counts.
uint64_t courier_site(const space::Replica& replica);

// For a task whose leader is stopped in IP-MON. The courier runs when this returns. Null if the
// kernel refuses a process, or if the leader has died.
std::unique_ptr<space::Companion> launch_courier(tasks::World& world, tasks::Task& task,
                                                 const PostMemory& memory);

}  // namespace tandem::delivery
