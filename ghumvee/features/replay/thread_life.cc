// The start and the end of a thread, and its signals.
#include <sys/syscall.h>

#include <cstddef>

#include "broker/questions.h"
#include "ghumvee/core/tasks/thread_words.h"
#include "ghumvee/features/replay/restore.h"

namespace tandem::replay {
namespace {

// ghumvee writes the recorded tids itself, is every process's parent so that it can reap them, and
// needs no vfork, since only one thread runs at a time.
constexpr uint64_t kKeptFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS;

RealPid start_clone(Thread& parent) {
  const clone_args request = parent.clone_request();
  const int64_t child =
      parent.call(SYS_clone, {(request.flags & kKeptFlags) | CLONE_PARENT,
                              request.stack + request.stack_size, 0, 0, request.tls});
  space::require(parent.twin(), child, "start a task");
  if (child < 0) throw Error("cannot start a task: its parent was killed");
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
  const int64_t result = tracee().call(number_, arguments_);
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
  return signal > 0 && signal < NSIG &&
         (tracee::signals_in_status(tracee().tid(), "SigCgt") & tracee::set_of(signal)) != 0;
}

void Thread::take_signal(siginfo_t info) {
  if ((halt_ != Halt::Ready && halt_ != Halt::Hang) || !catches(info.si_signo)) return;
  const tracee::SignalSet mask = tracee().signal_mask();
  if (!tracee().stop_for_signal(process_->pid)) return;
  tracee().set_signal_info(
      tasks::translated(info, {broker::kPortableWindow.start}, twin_.replica.window));
  // With the call's number back, the kernel applies its own rules for a restart.
  if (std::exchange(is_interrupted_, false))
    tracee().edit_registers().orig_rax = broker::disguised(number_);
  enter_handler(info.si_signo, std::exchange(wait_mask_, std::nullopt).value_or(mask), mask);
}

void Thread::accept_signal(int signal) {
  const tracee::SignalSet mask = tracee().signal_mask();
  enter_handler(signal, mask, mask);
}

void Thread::enter_handler(int signal, tracee::SignalSet mask, tracee::SignalSet mask_after) {
  const std::optional<tracee::Stop> stop = tracee().enter_handler(signal, mask, mask_after);
  halt_ = !stop ? Halt::Gone : stop->signal() == SIGTRAP ? Halt::Ready : Halt::Signal;
}

}  // namespace tandem::replay
