// The points at which a feature attaches to a run. It keeps its own state, and the core calls these
// without knowing what it is.
#pragma once

#include "broker/capture.h"
#include "ghumvee/core/tasks/task.h"
#include "policies/rules/call.h"

namespace tandem::tasks {

class Feature {
 public:
  Feature() = default;
  Feature(const Feature&) = delete;
  Feature& operator=(const Feature&) = delete;
  virtual ~Feature() = default;

  // All twins have agreed on a lockstep call. An answer takes the place of running it.
  virtual loop::Co<std::optional<int64_t>> before_call(Task& /*task*/,
                                                       const broker::Capture& /*call*/) {
    co_return std::nullopt;
  }
  // It has run, and the twins are still stopped.
  virtual void after_call(Task& /*task*/, const broker::Capture& /*call*/, int64_t /*result*/) {}
  // The twins of both are stopped, and the child has not run yet.
  virtual void on_new_process(Task& /*parent*/, Task& /*child*/, uint64_t /*clone_flags*/) {}
  // The twins are about to exec, or to end their process.
  virtual void before_end_of_program(Task& /*task*/) {}
  // The exec has succeeded, and the new program has not run yet.
  virtual void after_exec(Process& /*process*/) {}

  // A twin has stopped as if for a lockstep call. True if that was a question for this feature,
  // which has answered it.
  virtual bool on_question(Task& /*task*/, Twin& /*twin*/) { return false; }
  // The leader's call that this follower has been excused from making, if there is one.
  virtual std::optional<rules::Call> take_approved_call(Task& /*task*/, const Twin& /*follower*/) {
    return std::nullopt;
  }
  // True if the feature has answered IP-MON's request.
  virtual bool on_request(Task& /*task*/, Twin& /*twin*/, broker::Request /*request*/) {
    return false;
  }
  // A rule has let the leader's call pass for a follower's. False if it must not pass.
  virtual bool on_approval(Task& /*task*/, const Twin& /*follower*/,
                           const broker::RecordHeader& /*enter*/, const rules::Call& /*call*/) {
    return true;
  }

  // Whether this is a process of the feature's own. It gets all stops of those.
  [[nodiscard]] virtual bool owns(RealPid /*pid*/) const { return false; }
  virtual void on_stop(tracee::Stop /*stop*/) {}

  // The process has ended in all replicas, or its leader is about to be replaced. False if that
  // must wait, in which case this is soon called again.
  virtual bool let_go(Process& /*process*/) { return true; }
  // Whether the program can still use the pid of a process that it has reaped.
  [[nodiscard]] virtual bool still_names(VisiblePid /*pid*/) const { return false; }
  // Whether something of the process's waits to be done.
  [[nodiscard]] virtual bool has_work(const Process& /*process*/) const { return false; }
  // From time to time, and after each death or eviction.
  virtual void look() {}
};

}  // namespace tandem::tasks
