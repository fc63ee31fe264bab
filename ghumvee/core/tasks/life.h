// The states that tasks and processes go through. A step that must not happen ends the run.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/platform/base/error.h"

namespace tandem::tasks {

class TaskLife {
 public:
  [[nodiscard]] bool waits_in_vfork() const { return state_ == State::InVfork; }
  // A main thread stays on the books until its process has ended.
  [[nodiscard]] bool has_exited() const { return state_ == State::Exited; }

  void enter_vfork() { step(State::Running, State::InVfork); }
  void leave_vfork() { step(State::InVfork, State::Running); }
  void exit() { step(State::Running, State::Exited); }

 private:
  enum class State : uint8_t { Running, InVfork, Exited };

  void step(State from, State to) {
    expect_state(state_ == from, "a task");
    state_ = to;
  }

  State state_ = State::Running;
};

// What the replicas have agreed to do, and apart from that what befalls the leader: a signal can
// come in the middle of an exec or an exit.
class ProcessLife {
 public:
  [[nodiscard]] bool is_executing() const { return course_ == Course::Executing; }
  [[nodiscard]] bool is_exiting() const { return course_ == Course::Exiting; }
  [[nodiscard]] bool is_being_killed() const { return is_doomed_; }
  [[nodiscard]] bool is_contained() const { return is_contained_; }
  [[nodiscard]] bool has_leader_ended() const { return leader_status_.has_value(); }
  [[nodiscard]] bool is_ending() const { return is_exiting() || is_doomed_ || has_leader_ended(); }
  // Both are as wait gives them.
  [[nodiscard]] int agreed_status() const { return agreed_status_; }
  [[nodiscard]] int leader_status() const { return leader_status_.value_or(0); }

  // One parallel thread may exec while another exits, and then the exit wins.
  void begin_exec() { steer(Course::Executing); }
  void end_exec() { steer(Course::Running); }
  void agree_to_exit(int status) {
    steer(Course::Exiting);
    agreed_status_ = status;
  }

  // A fatal signal is on its way to the leader.
  void doom() { is_doomed_ = true; }
  // The call that was to send it has failed.
  void reprieve() { is_doomed_ = is_contained_; }
  // ghumvee kills it in all replicas, wherever each stands.
  void contain() { is_contained_ = is_doomed_ = true; }
  void note_leaders_end(int status) {
    expect_state(!has_leader_ended(), "a process");
    leader_status_ = status;
  }

 private:
  enum class Course : uint8_t { Running, Executing, Exiting };

  void steer(Course to) {
    if (!is_exiting()) course_ = to;
  }

  Course course_ = Course::Running;
  bool is_doomed_ = false;
  bool is_contained_ = false;
  int agreed_status_ = 0;
  std::optional<int> leader_status_;
};

}  // namespace tandem::tasks
