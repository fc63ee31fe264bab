// The points at which a feature attaches to a run. It keeps its own state, and the core calls these
// without knowing what it is.
#pragma once

#include <linux/sched.h>

#include "broker/capture.h"
#include "ghumvee/core/space/companion.h"
#include "ghumvee/core/space/loader.h"
#include "ghumvee/core/tasks/parting.h"
#include "policies/rules/call.h"

namespace tandem::tasks {

class Feature {
 public:
  virtual ~Feature() = default;

  // The life of a task. Its twins are stopped at each of these but the last.
  virtual void before_load(space::LoadSettings& /*settings*/, bool /*is_first_program*/) {}
  virtual void on_program(Task& /*task*/, const space::LoadedProgram& /*program*/) {}
  virtual void on_clone(Task& /*parent*/, Task& /*child*/, const clone_args& /*request*/) {}
  // All twins have executed a program. True if the feature lets the leader's run by itself.
  virtual bool takes_program(Task& /*task*/) { return false; }
  // After `on_program` or `on_clone`. Each twin's IP-MON will start from this state.
  virtual void on_start(Task& /*task*/, broker::TaskState& /*state*/) {}
  // The twins are about to exec, or to end their process.
  virtual void before_end_of_program(Task& /*task*/) {}
  // They are on their way out, and their process goes on.
  virtual void on_thread_exit(Task& /*task*/) {}
  // They have died, or have left their program by an exec.
  virtual void on_task_end(Task& /*task*/) {}

  // The twins' lockstep calls differ. True if the feature has changed them or has sent them back,
  // so that they are compared again.
  virtual bool on_difference(Task& /*task*/) { return false; }
  // All twins have agreed on a lockstep call. An answer takes the place of running it.
  virtual loop::Co<std::optional<int64_t>> before_call(Task& /*task*/,
                                                       const broker::Capture& /*call*/) {
    co_return std::nullopt;
  }
  // For that call, a file has been mapped, or a twin has other bytes than the stream shows.
  virtual void on_mapping(Task& /*task*/, int /*file*/, bool /*is_code*/) {}
  virtual void on_own_output(Task& /*task*/, const Twin& /*twin*/, std::string_view /*bytes*/) {}
  // It has run, and the twins are still stopped.
  virtual void after_call(Task& /*task*/, const broker::Capture& /*call*/, int64_t /*result*/) {}
  // It has an outcome, which the twins are about to get. The feature may take that back.
  virtual void review(Task& /*task*/, const broker::Capture& /*call*/, int64_t& /*result*/) {}
  // The replicas go on in a way that their streams do not tell.
  virtual void on_untold_change(const std::string& /*what*/) {}
  // All twins are about to take a signal, or a fault at this portable address of the leader's.
  virtual void on_signal(Task& /*task*/, int /*signal*/) {}
  virtual void on_fault(Task& /*task*/, int /*signal*/, uint64_t /*instruction*/) {}

  // IP-MON has made a request, or a twin has made a call outside IP-MON, or has stopped as if for a
  // lockstep call. True if that was meant for this feature, which has answered it.
  virtual bool on_request(Task& /*task*/, Twin& /*twin*/, broker::Request /*request*/) {
    return false;
  }
  virtual bool on_trapped_call(Task& /*task*/, Twin& /*twin*/) { return false; }
  virtual bool on_question(Task& /*task*/, Twin& /*twin*/) { return false; }
  // That answer was to run a call of the leader's alone, which is therefore not in the stream.
  virtual void on_own_call(Task& /*task*/, broker::Capture& /*call*/, int64_t /*result*/) {}
  // A rule has let the leader's call pass for a follower's. False if it must not pass.
  virtual bool on_approval(Task& /*task*/, const Twin& /*follower*/,
                           const broker::RecordHeader& /*enter*/, const rules::Call& /*call*/) {
    return true;
  }
  // The leader's call that this follower has been excused from making, if there is one.
  virtual std::optional<rules::Call> take_approved_call(Task& /*task*/, const Twin& /*follower*/) {
    return std::nullopt;
  }

  // These followers differ from the leader. The feature may change who goes for it.
  virtual void judge(Task& /*task*/, report::Reason /*reason*/, Decision& /*decision*/) {}
  // The replicas would all be stopped. The feature may find that less will do.
  virtual void mitigate(Task& /*task*/, Decision& /*decision*/) {}
  // Before the decision is carried out.
  virtual void on_parting(Task& /*task*/, Parting& /*parting*/) {}
  // A follower will go on as if it had made the leader's call, whose Enter record this is.
  virtual void on_excuse(Task& /*task*/, const Twin& /*follower*/,
                         const broker::RecordHeader& /*enter*/) {}
  // The process's stream does not count from this position to its head.
  virtual void on_void(Process& /*process*/, uint64_t /*position*/) {}
  // This replica is about to lead, from the end of every stream.
  virtual void on_handover(const space::Replica& /*heir*/) {}

  // Whether this is a process of the feature's own. It gets all stops of those.
  [[nodiscard]] virtual bool owns(RealPid /*pid*/) const { return false; }
  virtual void on_stop(tracee::Stop /*stop*/) {}
  // True if the feature has dealt with this stop of a tracee that is in no lockstep.
  virtual bool lets_pass(tracee::Stop /*stop*/) { return false; }
  // One that has the process's descriptors even if its leader has died.
  virtual const space::Companion* holder_of_descriptors(Process& /*process*/) { return nullptr; }
  // The leader's process has ended, with this status as wait gives it.
  virtual void on_death(Process& /*process*/, int /*status*/) {}
  // The process has ended in all replicas, or its leader is about to be replaced. False if that
  // must wait, in which case this is soon called again.
  virtual bool let_go(Process& /*process*/) { return true; }
  // Whether the program can still use the pid of a process that it has reaped.
  [[nodiscard]] virtual bool still_names(VisiblePid /*pid*/) const { return false; }
  // Whether something of the process's waits to be done.
  [[nodiscard]] virtual bool has_work(const Process& /*process*/) const { return false; }
  // Whether the run must go on, though the program has no process left.
  [[nodiscard]] virtual bool prolongs_run() const { return false; }
  // From time to time, and after each death or eviction.
  virtual void look() {}
  // The run is over, and every replica has been sent SIGKILL.
  virtual void on_end() {}
};

}  // namespace tandem::tasks
