// One copy of the recorded program: all its processes and threads.
#pragma once

#include "ghumvee/features/replay/build.h"
#include "ghumvee/features/replay/follower.h"

namespace tandem::replay {

class Rerun {
 public:
  // With a `build`, that stands in for the first program, wherever it is executed. Other programs
  // run as the replica had them.
  Rerun(Sandbox& sandbox, const recording::RunNote& run, uint32_t replica, Build* build = nullptr);

  // False if the record's task has parted from the recording. It then stays as it is until `drop`.
  bool follow(const Record& record);
  void drop(int32_t pid);

  [[nodiscard]] uint32_t replica() const { return replica_; }
  [[nodiscard]] bool is_over() const { return has_started_ && tasks_.empty(); }
  [[nodiscard]] Follower* find(int32_t tid) const;
  // The one that ran last comes first.
  [[nodiscard]] std::vector<Thread*> threads_of(int32_t pid) const;

 private:
  struct Task {
    int32_t pid = 0;
    uint64_t last_record = 0;
    std::unique_ptr<Follower> follower;
  };

  void hand_over(uint32_t heir);
  void start_program(const Record& record);
  void end_process(int32_t pid);

  Sandbox& sandbox_;
  std::vector<space::Replica> replicas_;
  uint32_t replica_;
  Clock::duration patience_;
  Build* build_;
  bool has_started_ = false;
  std::string first_program_;
  std::map<int32_t, Task> tasks_;  // By their recorded tids.
};

}  // namespace tandem::replay
