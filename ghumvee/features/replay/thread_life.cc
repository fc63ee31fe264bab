// The start and the end of a thread, and its signals.
#include <fmt/core.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <cstddef>

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/core/tasks/thread_words.h"
#include "ghumvee/features/replay/gate.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::replay {
namespace {

using tracee::set_of;

// ghumvee writes the recorded tids itself, is every process's parent so that it can reap them, and
// needs no vfork, since only one thread runs at a time.
constexpr uint64_t kKeptFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS;

// Gets a thread to a signal-delivery stop, where it is swapped for the real signal.
constexpr int kSignalCarrier = SIGSTKFLT;

RealPid start_clone(Thread& parent) {
  const clone_args request = parent.clone_request();
  tracee::Tracee& tracee = parent.tracee();
  parent.start_call(SYS_clone, {(request.flags & kKeptFlags) | CLONE_PARENT,
                                request.stack + request.stack_size, 0, 0, request.tls});
  uint64_t child = 0;
  while (const std::optional<tracee::Stop> stop = tracee.wait()) {
    if (!tracee.advance_call(*stop)) continue;
    if (!tracee.is_calling()) break;
    child = tracee.event_message();
    tracee.continue_call();
  }
  const int64_t result = tracee.finish_call();
  if (child == 0)
    throw Error(fmt::format("cannot start a task: {}", std::strerror(-static_cast<int>(result))));
  return static_cast<RealPid>(child);
}

}  // namespace

Thread::Thread(Sandbox& sandbox, const space::Replica& replica,
               std::shared_ptr<SandboxProcess> process, const std::string& name)
    : sandbox_(sandbox),
      process_(std::move(process)),
      memory_(std::make_shared<Memory>()),
      twin_{replica, process_->pid, {sandbox.reaper, process_->pid}} {
  on_stop(sandbox.reaper.wait_for(process_->pid));
  errno = static_cast<int>(-exec());
  if (errno != 0) throw_errno("run " + name);
}

Thread::Thread(Thread& parent, const recording::CloneNote& child)
    : sandbox_(parent.sandbox_),
      twin_{parent.twin_.replica, parent.twin_.process, {sandbox_.reaper, start_clone(parent)}} {
  const clone_args request = parent.clone_request();
  const auto has = [&](uint64_t flag) { return (request.flags & flag) != 0; };
  if (!has(CLONE_THREAD)) twin_.process = tracee().tid();
  process_ = has(CLONE_THREAD) ? parent.process_
                               : std::make_shared<SandboxProcess>(sandbox_.reaper, twin_.process);
  process_->threads.insert(tracee().tid());
  memory_ = has(CLONE_VM) ? parent.memory_ : std::make_shared<Memory>(*parent.memory_);

  tracee().wait();
  const tracee::Registers born = tracee().registers();
  tracee::Registers& registers = tracee().edit_registers() = parent.tracee().registers();
  registers.rsp = born.rsp;
  registers.fs_base = born.fs_base;
  answer(0);
  inject_at((memory_->gate != 0 ? memory_->gate : registers.rip) - tracee::kSyscallBytes);

  give_cell(*this, child.task);

  if (has(CLONE_PARENT_SETTID)) parent.tracee().memory().store(request.parent_tid, child.tid);
  if (has(CLONE_PIDFD)) parent.tracee().memory().store(request.pidfd, child.pidfd);
  if (has(CLONE_CHILD_SETTID)) tracee().memory().store(request.child_tid, child.tid);
  if (has(CLONE_CHILD_CLEARTID)) clear_tid_ = request.child_tid;
}

clone_args Thread::clone_request() {
  std::array<std::byte, sizeof(clone_args)> bytes{};
  const size_t size =
      row().args[0].kind == broker::Kind::In ? std::min(arguments_[1], bytes.size()) : 0;
  tracee().memory().read(arguments_[0], bytes.data(), size);
  return broker::clone_request(row(), arguments_, std::span(bytes).first(size));
}

int64_t Thread::exec() {
  // The thread is stopped at the call, so it needs no injection site. While it has one,
  // Tracee::wait takes an exec for another thread's, and reports this one gone.
  inject_at(0);
  tracee().start_call(number_, arguments_);
  while (const std::optional<tracee::Stop> stop = tracee().wait()) {
    if (!tracee().advance_call(*stop)) continue;
    if (!tracee().is_calling()) break;
    tracee().continue_call();
  }
  const int64_t result = tracee().finish_call();
  if (result == 0) tracee().keep_registers_of_call();
  if (result != 0 && memory_->gate != 0) inject_at(memory_->gate - tracee::kSyscallBytes);
  answer(result);
  return result;
}

void Thread::note_thread_word() {
  (row().act == broker::Act::SetTidAddress ? clear_tid_ : robust_list_) = arguments_[0];
}

void Thread::release_thread_words(int32_t tid) {
  if (halt_ == Halt::Gone) return;
  tasks::abandon_robust_mutexes(robust_list_, tasks::VisiblePid{tid}, twin_);
}

// A main thread just stays where it is, so that the process can still be inspected.
void Thread::exit() {
  if (clear_tid_ != 0) tracee().memory().store(clear_tid_, uint32_t{0});
  if (halt_ != Halt::Call || tracee().tid() == process_->pid) return;
  start_call(SYS_exit, {});
  for (;;) {
    const tracee::Stop stop = sandbox_.reaper.wait_for(tracee().tid());
    if (stop.is_death()) break;
    tracee().resume();
  }
  process_->threads.erase(tracee().tid());
  halt_ = Halt::Gone;
}

bool Thread::catches(int signal) {
  constexpr std::string_view kField = "\nSigCgt:";
  const std::string status = read_file(tracee().proc_path("status"));
  const size_t at = status.find(kField);
  return at != std::string::npos && signal > 0 && signal < NSIG &&
         (std::strtoull(&status[at + kField.size()], nullptr, 16) & set_of(signal)) != 0;
}

void Thread::take_signal(siginfo_t info) {
  if ((halt_ != Halt::Ready && halt_ != Halt::Hang) || !catches(info.si_signo)) return;
  const tracee::SignalSet mask = tracee().signal_mask();
  tracee().edit_registers().orig_rax = tracee::kNoCall;
  tracee().set_signal_mask(~set_of(kSignalCarrier));
  tgkill(raw(process_->pid), raw(tracee().tid()), kSignalCarrier);
  tracee().resume();
  if (!tracee().wait_past_pauses()) return;

  if (info.si_code < 0 && info.si_code != SI_TKILL)
    info.si_ptr = reinterpret_cast<void*>(twin_.local(reinterpret_cast<uint64_t>(info.si_ptr)));
  tracee().set_signal_info(info);
  // With the call's number back, the kernel applies its own rules for a restart.
  if (std::exchange(is_interrupted_, false)) tracee().edit_registers().orig_rax = number_;
  tracee().set_signal_mask(std::exchange(wait_mask_, std::nullopt).value_or(mask) &
                           ~set_of(info.si_signo));
  enter_handler(info.si_signo, mask);
}

void Thread::accept_signal(int signal) { enter_handler(signal, tracee().signal_mask()); }

// A step stops at the handler's first instruction, unless the frame does not fit on the stack.
void Thread::enter_handler(int signal, tracee::SignalSet mask) {
  tracee().step(signal);
  const std::optional<tracee::Stop> stop = tracee().wait_past_pauses();
  halt_ = !stop ? Halt::Gone : stop->signal() == SIGTRAP ? Halt::Ready : Halt::Signal;
  if (halt_ != Halt::Ready) return;
  tracee::Registers& registers = tracee().edit_registers();
  registers.orig_rax = tracee::kNoCall;
  tracee().memory().store(registers.rdx + offsetof(ucontext_t, uc_sigmask), mask);
}

}  // namespace tandem::replay
