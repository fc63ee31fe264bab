// fork, vfork, clone and clone3.
#include <linux/sched.h>

#include <algorithm>
#include <cstddef>

#include "broker/results.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/lockstep/rendezvous.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/core/tasks/startup.h"

namespace tandem::lockstep {
namespace {

using tasks::RealPid;
using tasks::VisiblePid;

// Each of these would take the child out of ghumvee's sight, or change what pids mean.
constexpr uint64_t kRefusedFlags = CLONE_UNTRACED | CLONE_PTRACE | CLONE_NEWCGROUP | CLONE_NEWUSER |
                                   CLONE_NEWPID | CLONE_NEWTIME | CLONE_INTO_CGROUP;

bool has_structure(const AgreedCall& call) { return call.row().args[0].kind == broker::Kind::In; }

// With portable addresses.
std::optional<clone_args> request_of(const AgreedCall& call) {
  if (has_structure(call) && !call.input<clone_args>(0)) return std::nullopt;
  return clone_request(call.row(), call.agreed().compared, call.agreed().bytes_of(0));
}

class Clone {
 public:
  Clone(AgreedCall& call, const clone_args& request)
      : call_(call), parent_(call.task), request_(request) {}

  [[nodiscard]] int refusal() const {
    if (has(kRefusedFlags) || request_.set_tid_size != 0) {
      call_.world.reporter.refusal(
          "clone-refused",
          "a child was refused that would be untraced, or have a pid, user, cgroup or time "
          "namespace of its own; put tandem itself in that namespace");
      return EPERM;
    }
    // The file map lies in memory, so descriptors can be shared only with it.
    if ((has(CLONE_THREAD) && !has(CLONE_FILES)) || (has(CLONE_FILES) && !has(CLONE_VM)))
      return EINVAL;
    const bool is_full =
        call_.process.domain->is_full() || !call_.process.space->hidden.has_free_slot();
    return is_full ? EAGAIN : 0;
  }

  Co<int64_t> run() {
    // Now, because the child may outlive a parent that is killed in the call.
    for (const Twin* twin : parent_.crew)
      frames_.at(twin->replica.index) = parent_.state_in(*twin).frame;
    // A pending signal would make the call fail in one replica alone.
    for (Twin* twin : parent_.crew) twin->tracee.set_signal_mask(tracee::kAllSignals);
    tracee::Tracee& leader = parent_.leader().tracee;
    leader.start_call(call_.number, own_arguments(parent_.leader()));
    co_await parent_.calls_done();
    const auto pid = static_cast<RealPid>(leader.is_calling() ? leader.event_message() : 0);
    int64_t result = leader.is_known_gone() ? broker::kRestartAlways : leader.call_result();
    if (raw(pid) != 0) {
      co_await clone_followers();
      result = raw(add_child(pid));
      if (has(CLONE_VFORK)) parent_.life.enter_vfork();
      for (Twin* twin : parent_.crew) twin->tracee.continue_call();
      if (has(CLONE_VFORK)) call_.process.domain->release_turn(parent_.id);
      co_await parent_.calls_done();
      if (has(CLONE_VFORK)) parent_.life.leave_vfork();
    }
    for (Twin* twin : parent_.crew) twin->tracee.set_signal_mask(parent_.signal_mask);
    if (parent_.held_signal) tasks::tell_of_held_signal(parent_);
    co_return result;
  }

 private:
  [[nodiscard]] bool has(uint64_t flags) const { return (request_.flags & flags) != 0; }

  Co<> clone_followers() {
    for (Twin* follower : parent_.followers())
      follower->tracee.start_call(call_.number, without_pidfd(*follower));
    co_await parent_.calls_done();
    for (Twin* follower : parent_.followers()) {
      tracee::Tracee& tracee = follower->tracee;
      if (!tracee.is_calling()) space::require(*follower, tracee.call_result(), "start a task");
      children_.at(follower->replica.index) = static_cast<RealPid>(tracee.event_message());
    }
    // A follower without a child has been killed. The leader's child must not run unchecked, so
    // this waits until that replica is evicted or the parent has ended.
    co_await parent_.until([this] {
      return std::ranges::all_of(parent_.followers(), [this](const Twin* follower) {
        return raw(children_.at(follower->replica.index)) != 0;
      });
    });
  }

  // Only the leader has descriptors.
  Arguments without_pidfd(Twin& follower) const {
    Arguments arguments = own_arguments(follower);
    if (has(CLONE_PIDFD) && has_structure(call_)) {
      follower.tracee.memory().store<uint64_t>(arguments[0],
                                               request_.flags & ~uint64_t{CLONE_PIDFD});
    } else if (has(CLONE_PIDFD)) {
      arguments[0] &= ~uint64_t{CLONE_PIDFD};
    }
    return arguments;
  }

  Process& add_process(VisiblePid pid) {
    const Process& parent = call_.process;
    Process& process = call_.world.processes[pid];
    process.pid = pid;
    process.parent = has(CLONE_PARENT) ? parent.parent : parent.pid;
    process.actions = has(CLONE_SIGHAND) ? parent.actions
                      : has(CLONE_CLEAR_SIGHAND)
                          ? std::make_shared<tasks::SignalActions>(parent.actions->after_exec())
                          : std::make_shared<tasks::SignalActions>(*parent.actions);
    process.is_dumpable = parent.is_dumpable;
    process.has_own_files = has(CLONE_VM) && (parent.has_own_files || !has(CLONE_FILES));
    return process;
  }

  // Nothing is awaited in here, since any of these tasks may be killed. The children of a parent
  // that has died before this are never claimed, and the watchdog kills them.
  VisiblePid add_child(RealPid pid) {
    const VisiblePid tid = call_.world.pids.admit(pid);
    Process& process = has(CLONE_THREAD) ? call_.process : add_process(tid);
    Task& child = process.tasks.emplace_back(process);
    child.visible_tid = tid;
    adopt(child, parent_.leader(), pid);
    start_child(child);
    return tid;
  }

  void adopt(Task& child, const Twin& parent, RealPid tid) {
    if (!has(CLONE_THREAD)) child.process.real_pids.at(parent.replica.index) = tid;
    tracee::Tracee& tracee = call_.world.add_twin(child, parent.replica, tid).tracee;
    tracee.wait();
    tracee.inject_at(parent.replica.ipmon + space::ipmon_labels().stop);
  }

  void start_child(Task& child) {
    for (Twin* follower : parent_.followers())
      adopt(child, *follower, children_.at(follower->replica.index));
    give_memory(child);
    child.signal_mask = parent_.signal_mask;
    if (has(CLONE_CHILD_CLEARTID)) child.clear_tid = request_.child_tid;
    copy_kernel_words(child);
    if (child.process.domain == call_.process.domain && !has(CLONE_THREAD | CLONE_VFORK))
      child.process.domain->state().has_several_processes = true;
    child.id = child.process.domain->add_task();
    call_.world.tell(&tasks::Feature::on_clone, parent_, child, request_);
    tasks::start_task(call_.world, child, [&](Twin& twin) {
      broker::Frame frame = frames_.at(twin.replica.index);
      frame.rax = 0;
      frame.rsp = twin.tracee.registers().rsp;
      return frame;
    });
    begin_lockstep(call_.world, child);
  }

  void give_memory(Task& child) {
    const Process& parent = call_.process;
    Process& process = child.process;
    if (has(CLONE_VM)) {
      process.space = parent.space;
      process.domain = parent.domain;
      child.slot = process.space->hidden.take_slot(child.crew);
      return;
    }
    process.space = std::make_shared<space::AddressSpace>(*parent.space);
    process.space->hidden.keep_only(child.slot = parent_.slot);
    process.space->patcher.keep_call_sites(false);
    process.space->new_mapping_flags = 0;
    const bool shares_memory = process.space->layout.has_shared_memory();
    if (!shares_memory || call_.world.options.threads.has_independent_processes) {
      call_.world.may_have_races |= shares_memory;
      process.domain = tasks::open_domain(call_.world, child.crew, process.space->hidden);
    }
    if (process.domain) {
      process.domain->state().mapped_files = parent.domain->state().mapped_files;
    } else {
      process.domain = parent.domain;
    }
  }

  // What the kernel has written for the new task must be the leader's in every replica.
  void copy_kernel_words(Task& child) {
    const auto store = [](const Task& task, uint64_t address, int32_t word) {
      for (Twin* twin : task.crew)
        twin->tracee.memory().store(task.process.space->counterpart_in(*twin, address), word);
    };
    Twin& leader = parent_.leader();
    if (has(CLONE_PARENT_SETTID)) store(parent_, request_.parent_tid, raw(child.tid()));
    if (has(CLONE_CHILD_SETTID)) store(child, request_.child_tid, raw(child.tid()));
    if (has(CLONE_PIDFD)) {
      store(parent_, request_.pidfd,
            leader.tracee.memory().load<int32_t>(leader.local(request_.pidfd)));
    }
  }

  AgreedCall& call_;
  Task& parent_;
  clone_args request_;
  PerReplica<broker::Frame> frames_{};
  PerReplica<RealPid> children_{};  // Of the followers.
};

}  // namespace

Co<Outcome> handle_clone(AgreedCall& call) {
  if (has_structure(call) && call.arg(1) < CLONE_ARGS_SIZE_VER0) co_return -EINVAL;
  const std::optional<clone_args> request = request_of(call);
  if (!request) co_return -EFAULT;
  Clone clone(call, *request);
  if (const int error = clone.refusal()) co_return -error;
  co_return co_await clone.run();
}

}  // namespace tandem::lockstep
