#include "ghumvee/core/tasks/thread_words.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "broker/hidden_layout.h"

namespace tandem::tasks {
namespace {

struct RobustHead {
  uint64_t first;
  int64_t word_offset;
  uint64_t pending;
};

bool is_programs(const Twin& twin, uint64_t address) {
  return address != 0 &&
         !broker::belongs_to_monitor(twin.replica.window, {address, sizeof(RobustHead)});
}

}  // namespace

std::vector<uint64_t> abandon_robust_mutexes(const Task& task, const Twin& twin) {
  return abandon_robust_mutexes(task.process.space->counterpart_in(twin, task.robust_list),
                                task.tid(), twin);
}

std::vector<uint64_t> abandon_robust_mutexes(uint64_t list, VisiblePid tid, const Twin& twin) {
  tracee::RemoteMemory memory = twin.tracee.memory();
  if (!is_programs(twin, list)) return {};
  const auto head = memory.load<RobustHead>(list);

  std::vector<uint64_t> words;
  const auto abandon = [&](uint64_t entry) {
    const uint64_t address = (entry & ~uint64_t{1}) + head.word_offset;
    if (!is_programs(twin, address)) return;
    const auto word = memory.load<uint32_t>(address);
    if (static_cast<pid_t>(word & FUTEX_TID_MASK) != raw(tid)) return;
    memory.store<uint32_t>(address, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    words.push_back(address);
  };
  uint64_t entry = head.first;
  for (int left = ROBUST_LIST_LIMIT; left > 0 && entry != list && is_programs(twin, entry);
       --left) {
    abandon(entry);
    entry = memory.load<uint64_t>(entry & ~uint64_t{1});
  }
  if (head.pending != 0) abandon(head.pending);
  return words;
}

void release_thread_words(Task& ending, Task& caller, bool clears_tid) {
  for (Twin* twin : ending.crew) {
    std::vector<uint64_t> words = abandon_robust_mutexes(ending, *twin);
    if (clears_tid && ending.clear_tid != 0) {
      words.push_back(ending.process.space->counterpart_in(*twin, ending.clear_tid));
      twin->tracee.memory().store(words.back(), uint32_t{0});
      twin->tracee.call(SYS_set_tid_address, {});
    }
    if (!twin->replica.leads()) continue;  // Followers never really wait.
    for (const uint64_t word : words) caller.leader().tracee.call(SYS_futex, {word, FUTEX_WAKE, 1});
  }
}

void release_shared_words(Task& caller) {
  if (!caller.process.space->layout.has_shared_memory()) return;
  for (Task& task : caller.process.tasks) {
    if (!task.has_exited()) release_thread_words(task, caller, false);
  }
}

// The kernel marks a dead owner's priority-inheritance mutex, but wakes no plain futex wait. An
// interrupted wait starts again, and finds that its word has changed.
void rouse_waiters(World& world, const Process& dead) {
  for (auto& [pid, process] : world.processes) {
    if (process.domain != dead.domain || process.life.is_ending()) continue;
    for (Task& task : process.tasks) {
      if (!task.has_exited() && !task.is_calling()) task.leader().tracee.interrupt();
    }
  }
}

}  // namespace tandem::tasks
