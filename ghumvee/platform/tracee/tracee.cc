// Stops, registers and signals. Injected calls are in injection.cc.
#include "ghumvee/platform/tracee/tracee.h"

#include <cpuid.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "broker/call_table.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::tracee {

RealPid spawn(const std::function<void()>& become, bool stops_at_exit) {
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC;
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  const UniqueFd childs_end(ends[0]);
  const UniqueFd own_end(ends[1]);
  const pid_t pid = checked(fork(), "start a replica");
  char traced = 0;
  if (pid == 0) {
    close(own_end.get());
    if (read(childs_end.get(), &traced, 1) == 1) become();
    _exit(EPERM);
  }
  if (ptrace(PTRACE_SEIZE, pid, nullptr, kOptions | (stops_at_exit ? PTRACE_O_TRACEEXIT : 0)) !=
      0) {
    throw Error(
        fmt::format("cannot trace a replica: {}. Is tandem itself being traced, or is ptrace "
                    "switched off (kernel.yama.ptrace_scope)?",
                    std::strerror(errno)));
  }
  checked(write(own_end.get(), &traced, 1), "start a replica");
  return RealPid{pid};
}

std::chrono::nanoseconds cpu_time_of(RealPid process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(raw(process), &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

uint32_t number_in(const Registers& registers) { return broker::undisguised(registers.orig_rax); }

broker::Arguments arguments_in(const Registers& registers) {
  return {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9};
}

void set_arguments(Registers& registers, const broker::Arguments& arguments) {
  std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
      std::tuple_cat(arguments);
}

std::vector<siginfo_t> pending_signals(RealPid tid, bool of_process) {
  std::vector<siginfo_t> signals;
  __ptrace_peeksiginfo_args next{0, of_process ? uint32_t{PTRACE_PEEKSIGINFO_SHARED} : 0, 1};
  for (siginfo_t info{}; ptrace(PTRACE_PEEKSIGINFO, raw(tid), &next, &info) == 1; ++next.off)
    signals.push_back(info);
  return signals;
}

SignalSet signals_in_status(RealPid tid, const std::string& field) {
  return read_field(fmt::format("/proc/{}/status", raw(tid)), field, 16).value_or(0);
}

std::string Tracee::descriptor_path(uint64_t fd) const {
  return fmt::format("/proc/{}/fd/{}", raw(tid_), static_cast<int>(fd));
}

std::string Tracee::proc_path(std::string_view name) const {
  return fmt::format("/proc/{}/{}", raw(tid_), name);
}

long Tracee::request(int what, uint64_t address, const void* data) {
  if (gone_) return -1;
  const long result = syscall(SYS_ptrace, what, raw(tid_), address, data);
  // A kill may have moved it on from a group-stop to its exit stop, where it cannot listen.
  if (result < 0 && (errno == ESRCH || (errno == EIO && what == PTRACE_LISTEN))) gone_ = true;
  if (result < 0 && !gone_)
    throw_errno(fmt::format("control a replica (ptrace request {:#x})", what));
  return result;
}

// ptrace has the same error for a tracee that runs as for one that has died.
bool Tracee::is_gone() {
  if (!calling_ || call_event_ != 0) std::ignore = event_message();
  return gone_;
}

void Tracee::note(Stop stop) {
  if (has_fallen_) return;
  awaits_resume_ = true;
  at_call_entry_ = stop.is_call_entry();
  if (!calling_) registers_.reset();
  gone_ = stop.is_death();
  if (!stop.is_death() && !stop.is_exit()) return;
  registers();  // As it fell, if they can still be had.
  gone_ = has_fallen_ = true;
  if (calling_) end_call();
}

std::optional<Stop> Tracee::wait() {
  if (gone_) return std::nullopt;
  const Stop stop = reaper_->wait_for(tid_);
  // An exec that this thread has not made has replaced it.
  if (stop.is_death() || stop.is_exit() ||
      (stop.event() == PTRACE_EVENT_EXEC && injection_site_ != 0)) {
    reaper_->put_back(stop);
    gone_ = true;
    return std::nullopt;
  }
  note(stop);
  return stop;
}

std::optional<Stop> Tracee::wait_past_pauses() {
  for (;;) {
    const std::optional<Stop> stop = wait();
    if (!stop) return stop;
    const bool is_sigstop = stop->is_signal() && stop->signal() == SIGSTOP;
    if (!is_sigstop && !stop->is_pause()) return stop;
    owes_sigstop_ = owes_sigstop_ || is_sigstop;
    resume_as_before();
  }
}

std::optional<Stop> Tracee::pause() {
  if (awaits_resume_) return std::nullopt;
  interrupt();
  return wait();
}

const Registers& Tracee::registers() {
  if (!registers_) request(PTRACE_GETREGS, 0, &registers_.emplace());
  return *registers_;
}

Registers& Tracee::edit_registers() {
  registers();
  registers_changed_ = true;
  return *registers_;
}

uint64_t Tracee::event_message() {
  uint64_t message = 0;
  request(PTRACE_GETEVENTMSG, 0, &message);
  if (!calling_ || call_event_ == 0) return message;
  // A kill may have moved it from a clone on to its exit stop, whose status would pass for a pid.
  if (signal_info().si_code == kExitStopCode) gone_ = true;
  return gone_ ? 0 : message;
}

bool Tracee::is_native_call() {
  __ptrace_syscall_info info{};
  request(PTRACE_GET_SYSCALL_INFO, sizeof info, &info);
  return info.arch == AUDIT_ARCH_X86_64;
}

siginfo_t Tracee::signal_info() {
  siginfo_t info{};
  request(PTRACE_GETSIGINFO, 0, &info);
  return info;
}

void Tracee::set_signal_info(const siginfo_t& info) { request(PTRACE_SETSIGINFO, 0, &info); }

SignalSet Tracee::signal_mask() {
  SignalSet mask = 0;
  request(PTRACE_GETSIGMASK, sizeof mask, &mask);
  return mask;
}

void Tracee::set_signal_mask(SignalSet mask) { request(PTRACE_SETSIGMASK, sizeof mask, &mask); }

std::optional<uint32_t> Tracee::key_rights() {
  static const unsigned kOffset = [] {
    constexpr unsigned kStateLeaf = 0xd;
    constexpr unsigned kPkruComponent = 9;
    unsigned size = 0;
    unsigned offset = 0;
    unsigned unused = 0;
    __get_cpuid_count(kStateLeaf, kPkruComponent, &size, &offset, &unused, &unused);
    return offset;
  }();
  std::vector<std::byte> state(kOffset + sizeof(uint64_t));
  iovec buffer{state.data(), state.size()};
  if (request(PTRACE_GETREGSET, NT_X86_XSTATE, &buffer) < 0) return std::nullopt;
  uint32_t rights = 0;
  std::memcpy(&rights, &state[kOffset], sizeof rights);
  return rights;
}

// The reaper may have collected that stop while it waited for another tracee. A resume that is
// meant for the stop before would release this one, and with it the evidence and its pending
// signals.
void Tracee::notice_exit_stop() { gone_ = gone_ || reaper_->holds(tid_); }

void Tracee::write_registers() {
  if (!calling_ && std::exchange(registers_changed_, false))
    request(PTRACE_SETREGS, 0, &*registers_);
}

void Tracee::restart(int how, int signal) {
  notice_exit_stop();
  write_registers();
  awaits_resume_ = false;
  last_restart_ = how;
  if (calling_ || how != PTRACE_CONT) reaper_->expect(tid_);
  request(how, 0, reinterpret_cast<void*>(static_cast<intptr_t>(signal)));
}

void Tracee::resume(int signal) {
  if (std::exchange(owes_sigstop_, false) && !gone_) kill(raw(tid_), SIGSTOP);
  restart(PTRACE_CONT, signal);
}

void Tracee::resume_to_call_exit() { restart(PTRACE_SYSCALL, 0); }
void Tracee::resume_as_before(int signal) { restart(last_restart_, signal); }
void Tracee::step(int signal) { restart(PTRACE_SINGLESTEP, signal); }
void Tracee::interrupt() { request(PTRACE_INTERRUPT); }

void Tracee::stay_stopped() {
  write_registers();
  awaits_resume_ = false;
  request(PTRACE_LISTEN);
}

// The kernel emulates that page, and kills a task if its tracer changes more than the number.
std::optional<Stop> Tracee::skip_vsyscall() {
  edit_registers().orig_rax = kNoCall;
  interrupt();
  resume();
  return wait();
}

bool Tracee::stop_for_signal(RealPid process) {
  edit_registers().orig_rax = kNoCall;
  set_signal_mask(~set_of(kCarrier));
  tgkill(raw(process), raw(tid_), kCarrier);
  resume();
  return wait_past_pauses().has_value();
}

std::optional<Stop> Tracee::enter_handler(int signal, SignalSet mask, SignalSet mask_after) {
  set_signal_mask(mask & ~set_of(signal));
  step(signal);
  const std::optional<Stop> stop = wait_past_pauses();
  if (stop && stop->signal() == SIGTRAP) {
    edit_registers().orig_rax = kNoCall;
    memory().store(registers().rdx + offsetof(ucontext_t, uc_sigmask), mask_after);
  }
  return stop;
}

// An injected call may have taken its place meanwhile.
void Tracee::let_call_run(uint64_t number, const broker::Arguments& arguments) {
  at_call_entry_ ? resume() : return_from_call(call(number, arguments));
}

void Tracee::return_from_call(int64_t result) {
  const std::optional<LastClose> close = std::exchange(last_close_, std::nullopt);
  if (close && at_call_entry_) {
    Registers& last = edit_registers();
    std::tie(last.orig_rax, last.rdi, last.rsi, last.rip) =
        std::tuple(SYS_close, close->fd, result, close->relay_end);
    return resume();
  }
  if (close) call(SYS_close, {close->fd});
  const bool is_as_wanted =
      !at_call_entry_ && result >= 0 && registers().rax == static_cast<uint64_t>(result);
  if (!is_as_wanted) {
    edit_registers().rax = result;
    edit_registers().orig_rax = kNoCall;
  }
  resume();
}

}  // namespace tandem::tracee
