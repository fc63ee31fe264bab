// Repeats a task of one recorded replica: the same code at the same addresses, and every call
// compared as IP-MON compares it.
#pragma once

#include "ghumvee/features/replay/follower.h"

namespace tandem::replay {

class ExactFollower final : public Follower {
 public:
  ExactFollower(std::unique_ptr<Thread> thread, Clock::duration least_patience)
      : Follower(std::move(thread), least_patience) {}

  std::unique_ptr<Follower> clone(const recording::CloneNote& child) override;
  void run_past_the_end() override;

 private:
  bool on_enter(const Record& record) override;
  bool on_result(const Record& record, int64_t result) override;
  bool on_other(const Record& record) override;
  [[nodiscard]] bool is_in_step() const override { return is_in_step_; }

  Halt run();
  bool on_fault(const recording::FaultNote& fault);
  void repeat(int64_t result);
  int64_t repeat_mmap(uint64_t address);
  int64_t repeat_brk(uint64_t heap_end);

  bool is_in_step_ = false;
  bool was_refused_ = false;
  bool may_run_ = false;  // It has had its Start record, and no Signal record is due.
  recording::Bytes entered_;
  std::string last_opened_;
  // What the notes between the two records of a call have said.
  std::optional<uint32_t> file_;
  std::optional<recording::Bytes> own_output_;
};

}  // namespace tandem::replay
