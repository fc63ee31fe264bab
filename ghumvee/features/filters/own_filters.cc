#include "ghumvee/features/filters/own_filters.h"

#include <linux/audit.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/filters/program.h"

namespace tandem::filters {
namespace {

using broker::Capture;
using broker::Kind;
using tasks::Task;
using tasks::Twin;

using Program = std::vector<sock_filter>;

// Attached to each task. The latest comes first.
struct Filters : std::vector<std::shared_ptr<const Program>> {};

constexpr size_t kMostInstructions = 32768;  // The kernel's MAX_INSNS_PER_PATH.
constexpr uint64_t kKnownFlags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
                                 SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
constexpr int kSentBySeccomp = 1;  // SYS_SECCOMP, whose header clashes with glibc's.

// A filter sees what the replicas have agreed on, so that it cannot tell them apart.
Verdict verdict_of(const Filters& filters, const broker::Row& row,
                   const broker::Arguments& compared) {
  if (!is_kernels(row) || row.is(broker::Trait::InVdso)) return {};
  seccomp_data data{static_cast<int>(row.number), AUDIT_ARCH_X86_64, 0, {}};
  for (size_t at = 0; at < broker::kMaxArgs; ++at) {
    const Kind kind = row.args.at(at).kind;
    const bool is_narrow = kind == Kind::Int || kind == Kind::Fd || kind == Kind::Pid;
    data.args[at] = is_narrow ? static_cast<uint32_t>(compared.at(at)) : compared.at(at);
  }
  Verdict strictest;
  for (const auto& program : filters) {
    const Verdict verdict = run(*program, data);
    if (verdict.action() < strictest.action()) strictest.value = verdict.value;
    strictest.has_read_arguments |= verdict.has_read_arguments;
  }
  return strictest;
}

// As the kernel forces it: a signal that is blocked or ignored kills.
void raise_sigsys(Task& task, const Capture& call, Verdict verdict) {
  tasks::SignalAction& action = (*task.process.actions)[SIGSYS];
  const tracee::SignalSet signal = tracee::set_of(SIGSYS);
  if (!verdict.is(SECCOMP_RET_TRAP) || (task.signal_mask & signal) != 0 ||
      action.handler == tasks::SignalAction::kIgnore) {
    action = {};
    task.signal_mask &= ~signal;
    const uint64_t mailbox = task.process.space->hidden.mailbox(task.leader());
    task.leader().tracee.memory().store(mailbox, action);
    task.leader().tracee.call(SYS_rt_sigaction, {SIGSYS, mailbox, 0, sizeof signal});
  }
  siginfo_t& info = task.held_signal.emplace();
  info.si_signo = SIGSYS;
  info.si_code = kSentBySeccomp;
  info.si_errno = static_cast<int>(verdict.value & SECCOMP_RET_DATA);
  info.si_syscall = static_cast<int>(call.row->number);
  info.si_arch = AUDIT_ARCH_X86_64;
  tasks::tell_of_held_signal(task);
}

// Nobody else can trace the program or listen to its filter.
int64_t enforce(Task& task, const Capture& call, Verdict verdict) {
  constexpr uint32_t kLargestErrno = 4095;
  if (verdict.is(SECCOMP_RET_ERRNO))
    return -int64_t{std::min(verdict.value & SECCOMP_RET_DATA, kLargestErrno)};
  if (verdict.is(SECCOMP_RET_TRACE) || verdict.is(SECCOMP_RET_USER_NOTIF)) return -ENOSYS;
  if (task.held_signal) return broker::kRestartAlways;
  raise_sigsys(task, call, verdict);
  return -ENOSYS;
}

// Returns the tid of a thread that has a filter which the caller lacks, or 0.
int64_t share_with_threads(Task& caller, const Filters& filters) {
  for (Task& thread : caller.process.tasks) {
    const Filters& own = thread.attached.of<Filters>();
    if (!thread.has_exited() &&
        (own.size() > filters.size() || !std::equal(own.rbegin(), own.rend(), filters.rbegin())))
      return raw(thread.tid());
  }
  for (Task& thread : caller.process.tasks) thread.attached.of<Filters>() = filters;
  return 0;
}

class OwnFilters final : public tasks::Feature {
 public:
  explicit OwnFilters(tasks::World& world) : world_(world) {}

  void on_program(Task& task, const space::LoadedProgram& /*program*/) override {
    route_to_ghumvee(task);
  }

  void on_clone(Task& parent, Task& child, const clone_args& /*request*/) override {
    child.attached.of<Filters>() = parent.attached.of<Filters>();
  }

  loop::Co<std::optional<int64_t>> before_call(Task& task, const Capture& call) override {
    const Verdict verdict =
        has_any_ ? verdict_of(task.attached.of<Filters>(), *call.row, call.compared) : Verdict{};
    if (!verdict.lets_run()) co_return enforce(task, call, verdict);
    // A filter could fake the results of a program that has gained rights, so the kernel takes one
    // only with no_new_privs.
    if (call.row->act == broker::Act::Exec && world_.options.rights.honours_setuid &&
        !task.attached.of<Filters>().empty()) {
      space::call_in_all(task.crew, SYS_prctl, "set no_new_privs", [](Twin&) {
        return broker::Arguments{PR_SET_NO_NEW_PRIVS, 1};
      });
    }
    co_return call.row->act == broker::Act::AddFilter ? std::optional(add(task, call))
                                                      : std::nullopt;
  }

 private:
  int64_t add(Task& task, const Capture& call) {
    const size_t position = *call.row->positions_of(Kind::InList);
    const uint64_t flags = call.row->word(broker::Role::FilterFlags, call.compared);
    const broker::Input* input = call.input_of(position);
    if ((flags & ~kKnownFlags) != 0) return -EINVAL;
    if (call.compared.at(position) != broker::kGoodPointer || (input != nullptr && input->faulted))
      return -EFAULT;
    const std::span<const std::byte> bytes = call.bytes_of(position);
    Program program(bytes.size() / sizeof(sock_filter));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(program.data()));
    if (!is_valid(program)) return -EINVAL;

    Filters filters = task.attached.of<Filters>();
    filters.insert(filters.begin(), std::make_shared<Program>(std::move(program)));
    size_t instructions = 0;
    for (const auto& each : filters) instructions += each->size() + 4;
    if (instructions > kMostInstructions) return -ENOMEM;
    if ((flags & SECCOMP_FILTER_FLAG_TSYNC) != 0) {
      if (const int64_t tid = share_with_threads(task, filters))
        return (flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH) != 0 ? -ESRCH : tid;
    }
    task.attached.of<Filters>() = std::move(filters);
    has_any_ = true;
    route_to_ghumvee(task);
    return 0;
  }

  // Followers hold the leader to that, unless a parallel thread may have routed a call already.
  void route_to_ghumvee(Task& task) const {
    const Filters& filters = task.attached.of<Filters>();
    if (filters.empty()) return;
    for (Twin* twin : task.crew) {
      if (!twin->replica.leads() && world_.options.threads.are_parallel) continue;
      const uint64_t address =
          task.process.space->hidden.base(*twin) + offsetof(broker::ProcessState, filtered);
      auto filtered = twin->tracee.memory().load<broker::RowSet>(address);
      for (const broker::Row& row : broker::rows()) {
        const Verdict verdict = verdict_of(filters, row, {});
        if (!verdict.lets_run() || verdict.has_read_arguments) filtered.add(row);
      }
      twin->tracee.memory().store(address, filtered);
    }
  }

  tasks::World& world_;
  bool has_any_ = false;
};

}  // namespace

std::unique_ptr<tasks::Feature> own_filters(tasks::World& world) {
  return std::make_unique<OwnFilters>(world);
}

}  // namespace tandem::filters
