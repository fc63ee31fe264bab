#include "ghumvee/features/replay/rerun.h"

#include "ghumvee/features/replay/exact_follower.h"
#include "ghumvee/features/replay/restore.h"
#include "ghumvee/features/replay/unlike_follower.h"

namespace tandem::replay {

Rerun::Rerun(Sandbox& sandbox, const recording::RunNote& run, uint32_t replica, Build* build)
    : sandbox_(sandbox),
      replica_(replica),
      patience_(std::chrono::milliseconds(run.rendezvous_ms)),
      build_(build) {
  for (const broker::Window window : run.windows)
    replicas_.push_back(
        {.index = static_cast<uint32_t>(replicas_.size()), .window = window, .lending_socket = {}});
}

Follower* Rerun::find(int32_t tid) const {
  const auto found = tasks_.find(tid);
  return found == tasks_.end() ? nullptr : found->second.follower.get();
}

std::vector<Thread*> Rerun::threads_of(int32_t pid) const {
  std::multimap<uint64_t, Thread*, std::greater<>> by_time;
  for (const auto& [tid, task] : tasks_) {
    if (task.pid == pid) by_time.emplace(task.last_record, &task.follower->thread());
  }
  std::vector<Thread*> threads;
  for (const auto& [record, thread] : by_time) threads.push_back(thread);
  return threads;
}

void Rerun::drop(int32_t pid) {
  std::erase_if(tasks_, [pid](const auto& entry) { return entry.second.pid == pid; });
}

void Rerun::end_process(int32_t pid) {
  for (const auto& [tid, task] : tasks_) {
    if (task.pid == pid) task.follower->thread().release_thread_words(tid);
  }
  drop(pid);
}

// Nothing outlives an exec but what the recording says, so each program gets a new process.
void Rerun::start_program(const Record& record) {
  const bool is_first = !std::exchange(has_started_, true);
  if (!is_first && threads_of(record.pid).empty()) return;
  drop(record.pid);
  const auto program = record.note<recording::ProgramNote>();
  // The replica had been evicted, or the process was killed as it started.
  if (program.objects.empty() || program.stacks.size() <= replica() ||
      program.stacks[replica()].empty()) {
    return;
  }
  const std::string& path = sandbox_.files.path(program.objects.front().slot);
  if (is_first) first_program_ = path;
  tasks_[record.tid] = {
      record.pid, record.number,
      build_ != nullptr && path == first_program_
          ? UnlikeFollower::start(sandbox_, *build_, replicas_.at(replica_), program, record.pid)
          : std::make_unique<ExactFollower>(
                restore_program(sandbox_, replicas_.at(replica_), program, record.task),
                patience_)};
}

void Rerun::hand_over(uint32_t heir) {
  heir %= replicas_.size();
  for (space::Replica& each : replicas_)
    each.standing = each.index == heir ? space::Standing::Leader : space::Standing::Follower;
  // A build follows whichever replica leads.
  if (build_ != nullptr) replica_ = heir;
}

bool Rerun::follow(const Record& record) {
  if (record.type == Type::Program) start_program(record);
  if (record.type == Type::Death) end_process(record.pid);
  if (record.type == Type::Handover) hand_over(record.note<recording::HandoverNote>().heir);
  const auto found = tasks_.find(record.tid);
  if (found == tasks_.end()) return true;
  Follower& follower = *found->second.follower;
  found->second.last_record = record.number;
  if (record.type == Type::Clone) {
    const auto child = record.note<recording::CloneNote>();
    std::unique_ptr<Follower> born = tasks_.contains(child.tid) ? nullptr : follower.clone(child);
    if (!born) return false;
    tasks_[child.tid] = {child.pid, 0, std::move(born)};
    return true;
  }
  if (record.type != Type::Exit) return follower.follow(record);

  if (record.note<recording::ExitNote>().ends_process != 0) {
    end_process(record.pid);
  } else {
    follower.thread().release_thread_words(record.tid);
    follower.thread().exit();
    tasks_.erase(found);
  }
  return true;
}

}  // namespace tandem::replay
