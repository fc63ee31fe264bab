#include "ghumvee/front/monitor/stops.h"

#include <fmt/core.h>

#include <algorithm>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/lockstep/signal_delivery.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/journal/journal.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/image/cpuid.h"
#include "ghumvee/platform/image/vdso.h"

namespace tandem::monitor {
namespace {

using lockstep::violation;
using space::ipmon_labels;
using tasks::Arrival;
using tracee::Registers;

constexpr broker::Span kVsyscallPage{0xffff'ffff'ff60'0000, broker::kPageBytes};

class StopHandler {
 public:
  StopHandler(tasks::World& world, Forwarding& forwarding, tasks::TwinRef ref)
      : world_(world),
        forwarding_(forwarding),
        task_(*ref.task),
        twin_(*ref.twin),
        tracee_(twin_.tracee) {}

  void handle(tracee::Stop stop) {
    if ((stop.is_pause() || stop.is_signal()) && twin_.replica.leads() && !tracee_.is_calling() &&
        has_keeper()) {
      tasks::keep_result(twin_);
    }
    if (tracee_.is_calling()) {
      if (tracee_.advance_call(stop)) task_.poke();
    } else if (!task_.process.space || task_.process.life.is_contained()) {
      return;  // It was not fully started or has diverged, and is about to die.
    } else if (stop.is_call_entry()) {
      on_call();
    } else if (stop.is_call_exit()) {
      arrive(Arrival::CallExit);
    } else if (stop.is_pause()) {
      on_pause(stop);
    } else {
      on_signal(stop.signal(), tracee_.signal_info());
    }
  }

 private:
  [[nodiscard]] bool has_keeper() const {
    return recovery::belongings_of(task_.process).keeper != nullptr;
  }

  void arrive(Arrival arrival) {
    task_.arrivals.at(twin_.replica.index) = arrival;
    for (const tasks::Twin* other : task_.crew) {
      if (arrival == Arrival::Call && task_.arrival_of(*other) == Arrival::None)
        world_.reaper.expect(other->tracee.tid());
    }
    task_.poke();
  }

  void on_call() {
    const Registers& registers = tracee_.registers();
    const std::optional<uint64_t> at = tasks::ipmon_offset(twin_, registers.rip);
    if (at == ipmon_labels().lockstep_site) {
      const auto answers = [this](tasks::Feature* each) { return each->on_question(task_, twin_); };
      if (std::ranges::none_of(world_.features, answers)) arrive(Arrival::Call);
      return;
    }
    if (at == ipmon_labels().request_site) return on_request();
    if (at == ipmon_labels().stop_site) {
      if (!tasks::finish_yield(task_, twin_)) arrive(Arrival::Signal);
      return;
    }
    if (at == ipmon_labels().fast_site && is_own_restart(registers)) return tracee_.resume();
    if (at && !world_.options.has(config::Guard::Token)) return tracee_.resume();
    if (at)
      return violation(world_, task_, twin_, "made a call from IP-MON's code without the token");
    if (is_vdso_fallback(registers)) return tracee_.resume();
    if (kVsyscallPage.contains(registers.rip)) return send_to_vdso();
    const auto takes = [this](tasks::Feature* each) { return each->on_trapped_call(task_, twin_); };
    if (std::ranges::any_of(world_.features, takes)) return;
    if (tracee_.is_native_call()) return send_to_gate();

    world_.reporter.unsupported(broker::unknown_row(), registers.orig_rax, {});
    tracee_.return_from_call(-ENOSYS);
  }

  static broker::Act act_in(const Registers& registers) {
    return broker::find_row(tracee::number_in(registers), tracee::arguments_in(registers)).act;
  }

  // The kernel has turned an interrupted call into this one, and left the token in its registers.
  [[nodiscard]] bool is_own_restart(const Registers& registers) const {
    const uint64_t token = twin_.replica.token;
    return act_in(registers) == broker::Act::RestartCall &&
           (registers.r9 == token || registers.rsi >> 32U == static_cast<uint32_t>(token));
  }

  // Where the clock cannot be read from user space, the kernel's vDSO makes the call itself.
  [[nodiscard]] bool is_vdso_fallback(const Registers& registers) const {
    const broker::Span vdso{task_.process.space->hidden.base(twin_) + broker::hidden::kVdso,
                            broker::kMiB};
    return vdso.contains(registers.rip) && (act_in(registers) == broker::Act::ReadClock ||
                                            act_in(registers) == broker::Act::ReadTimeOfDay);
  }

  // A site that is not rewritten takes the same way as one that is, only slower.
  void send_to_gate() {
    Registers& registers = tracee_.edit_registers();
    space::AddressSpace& space = task_.process.space->of(twin_);
    const uint64_t site = twin_.portable(registers.rip - tracee::kSyscallBytes);
    // A loader's calls are known by their address, which a stub would hide.
    if (!space.loader.contains(site)) space.patcher.note_trapped_call(twin_, space.layout, site);
    registers.rax = tracee::number_in(registers);
    registers.orig_rax = tracee::kNoCall;
    registers.rcx = std::exchange(registers.rip, twin_.replica.ipmon + ipmon_labels().gate);
    tracee_.resume();
  }

  // The vDSO has the same three functions, and the caller's return address is still on the stack.
  void send_to_vdso() {
    const uint64_t vdso = task_.process.space->of(twin_).vdso;
    if (vdso == 0) return tracee_.return_from_call(-ENOSYS);
    const uint64_t function = image::vdso().functions.at(tracee::number_in(tracee_.registers()));
    const std::optional<tracee::Stop> stop = tracee_.skip_vsyscall();
    if (!stop) return;
    tracee_.edit_registers().rsp -= sizeof(uint64_t);
    tracee_.edit_registers().rip = twin_.local(vdso + function);
    on_pause(*stop);
  }

  void on_request() {
    const broker::TaskState state = task_.state_in(twin_);
    if (state.request == broker::Request::Spill) {
      task_.process.space->hidden.replace_spill(twin_, task_.slot, state.request_value);
      tracee_.return_from_call(0);
    } else if (state.request == broker::Request::Judge && twin_.replica.leads()) {
      task_.answer(twin_, lockstep::judge_opened_file(world_, twin_, state.request_value));
    } else if (state.request == broker::Request::Mismatch && !twin_.replica.leads()) {
      task_.arrivals.at(twin_.replica.index) = Arrival::Mismatch;
      lockstep::diverge_at_record(world_, task_, twin_);
    } else if (state.request == broker::Request::TakeOver && world_.is_between_leaders()) {
      arrive(Arrival::TakeOver);
    } else if (std::ranges::none_of(world_.features, [&](tasks::Feature* feature) {
                 return feature->on_request(task_, twin_, state.request);
               })) {
      violation(world_, task_, twin_, "jumped into IP-MON's code");
    }
  }

  void on_pause(tracee::Stop stop) {
    if (!twin_.replica.leads())
      return stop.is_group_stop() ? tracee_.stay_stopped() : tracee_.resume_as_before();
    task_.process.is_stopped = stop.is_group_stop();
    if (stop.is_group_stop()) {
      tracee_.stay_stopped();
      return forwarding_.on_group_stop(task_, stop.signal());
    }
    tasks::hide_interruption(task_);
    tracee_.resume_as_before();
  }

  void on_signal(int signal, siginfo_t info) {
    // It has been killed, and may be at its exit stop by now.
    if (info.si_signo != signal || info.si_code == tracee::kExitStopCode) {
      if (twin_.replica.leads() && (tasks::kFaultSignals & tracee::set_of(signal)) == 0)
        recovery::expect_signal(task_.process, signal, task_.tid());
      return;
    }
    if (twin_.replica.leads())
      recovery::belongings_of(task_.process).signals_on_their_way.erase(signal);
    if (tasks::is_fault(info)) return on_fault(signal);
    // A follower gets its signals from the stream. But whoever stops or crashes a replica means it.
    const bool is_crash = (tasks::kCrashSignals & tracee::set_of(signal)) != 0;
    if (is_crash && (!twin_.replica.leads() || is_aimed_at_leader_alone(info))) {
      return lockstep::fail(world_, task_, twin_, report::Reason::Crash,
                            "was sent " + report::signal_name(signal));
    }
    if (!twin_.replica.leads()) return tracee_.resume(signal == SIGSTOP ? signal : 0);
    if (!forwarding_.admit(info)) {
      tasks::hide_interruption(task_);
      return tracee_.resume();
    }
    world_.pids.show_sender(info);
    tracee_.set_signal_info(info);
    tasks::accept_signal(task_, info);
  }

  [[nodiscard]] bool is_aimed_at_leader_alone(const siginfo_t& info) const {
    return has_keeper() && task_.crew.size() > 1 && !world_.is_between_leaders() &&
           info.si_pid != getpid() && !world_.find(tracee::RealPid{info.si_pid});
  }

  void on_fault(int signal) {
    const uint64_t address = tracee_.registers().rip;
    const std::optional<uint64_t> at = tasks::ipmon_offset(twin_, address);
    const space::IpmonLabels& labels = ipmon_labels();
    const bool moves_words = at == labels.words_access;
    const bool is_copy = moves_words || at == labels.copy_access || at == labels.probe_access ||
                         at == labels.peek_access;
    if (is_copy && (signal == SIGSEGV || signal == SIGBUS)) {
      tracee_.edit_registers().rip =
          twin_.replica.ipmon + (moves_words ? labels.words_end : labels.copy_end);
      return go_on_after(signal);
    }
    if (at || broker::kHiddenZone.contains(address)) {
      return violation(
          world_, task_, twin_,
          fmt::format("got {} in IP-MON at +{:#x}", report::signal_name(signal), at.value_or(0)));
    }
    const image::Trap* trap =
        task_.process.space->of(twin_).patcher.trap_at(twin_.portable(address - 1));
    if (signal == SIGTRAP && trap != nullptr) return on_trap(*trap);
    arrive(Arrival::Fault);
  }

  void on_trap(const image::Trap& trap) {
    Registers& registers = tracee_.edit_registers();
    registers.rip = twin_.local(trap.resume);
    if (trap.action == image::Trap::Action::Cpuid) {
      const auto leaf = static_cast<uint32_t>(registers.rax);
      const auto answer = image::replicated_cpuid(leaf, registers.rcx).words();
      journal::Journal::of(world_).note_cpuid(
          task_, {leaf, image::subleaf_of(leaf, registers.rcx), answer});
      std::tie(registers.rax, registers.rbx, registers.rcx, registers.rdx) = std::tuple_cat(answer);
    }
    go_on_after(SIGTRAP);
  }

  void go_on_after(int signal) {
    lockstep::undo_forced_signal(task_, twin_, signal);
    tracee_.resume();
  }

  tasks::World& world_;
  Forwarding& forwarding_;
  tasks::Task& task_;
  tasks::Twin& twin_;
  tracee::Tracee& tracee_;
};

// A second thread that execs takes over the pid of its process.
std::optional<tasks::TwinRef> owner_of(tasks::World& world, tracee::Stop stop) {
  if (stop.event() != PTRACE_EVENT_EXEC) return world.find(stop.tid);
  const auto former =
      static_cast<tracee::RealPid>(tracee::Tracee(world.reaper, stop.tid).event_message());
  const std::optional<tasks::TwinRef> ref = world.find(former);
  if (ref && former != stop.tid) {
    if (const std::optional<tasks::TwinRef> replaced = world.find(stop.tid))
      replaced->task->cancel();
    world.rename(*ref, stop.tid);
  }
  return ref;
}

}  // namespace

void handle_stop(tasks::World& world, Forwarding& forwarding, tracee::Stop stop) {
  const auto lets_pass = [stop](tasks::Feature* each) { return each->lets_pass(stop); };
  if (std::ranges::any_of(world.features, lets_pass)) return;
  const std::optional<tasks::TwinRef> ref = owner_of(world, stop);
  if (tasks::Feature* feature = ref ? nullptr : world.owner_of(stop.tid))
    return feature->on_stop(stop);
  // ghumvee hears of a death as the tracer, and again if it inherits the zombie from its parent.
  if (ref && (ref->task->dead_twins & lockstep::bit_of(*ref->twin)) != 0) return;
  if (ref && (stop.is_exit() || stop.is_death()) && handle_fall(world, *ref, stop)) return;
  if (stop.is_exit()) return recovery::release_unless_evidence(world, stop.tid);
  if (!ref) return world.reaper.set_aside(stop);
  ref->twin->tracee.note(stop);
  if (stop.is_death()) return handle_death(world, *ref, stop.status);
  StopHandler(world, forwarding, *ref).handle(stop);
}

}  // namespace tandem::monitor
