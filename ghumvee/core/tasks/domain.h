// ghumvee's view of one domain: its stream and its turn. All that it reads here is hostile.
#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "broker/domain_state.h"
#include "ghumvee/core/tasks/attachments.h"
#include "ghumvee/formats/report/reporter.h"
#include "ghumvee/platform/base/mapping.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::tasks {

using TaskId = uint16_t;

struct StreamRecord {
  broker::RecordHeader header;
  std::vector<uint8_t> payload;  // Of this fragment.
  bool is_latest = false;
};

// It points into the ring, which the leader may overwrite at any time.
struct RecordView {
  uint64_t position;
  broker::RecordHeader header;
  std::span<const uint8_t> payload;
};

class Domain {
 public:
  // `stats` gets the leader's counts when the domain ends.
  Domain(UniqueFd memory_file, uint64_t ring_bytes, uint32_t followers, report::Stats& stats);
  // The stream of one task, whose `memory` starts with its state.
  Domain(std::shared_ptr<std::byte> memory, broker::Ring ring, uint32_t followers,
         report::Stats& stats);
  ~Domain();
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;

  [[nodiscard]] broker::DomainState& state() const {
    return *reinterpret_cast<broker::DomainState*>(memory_.get());
  }

  [[nodiscard]] int memory_file() const { return memory_file_.get(); }

  [[nodiscard]] size_t free_ids() const { return ids_.size() - ids_.count(); }
  [[nodiscard]] bool is_full() const { return ids_.all(); }
  // A task that is alone keeps the turn while it blocks. From now on none counts as alone, so that
  // another process can join at any time.
  void expect_newcomers();
  TaskId add_task();
  void remove_task(TaskId task);

  [[nodiscard]] TaskId turn_holder() const { return state().turn.load() & broker::turn::kHolder; }
  // For a task that cannot do it itself: it is ending, or waits in vfork.
  void release_turn(TaskId task);

  [[nodiscard]] uint64_t head() const { return state().head.load(); }
  [[nodiscard]] uint64_t cursor(uint32_t replica) const {
    return state().follower.at(replica).cursor.load();
  }
  [[nodiscard]] bool followers_have_reached(uint64_t position) const;
  // The follower has checked all records, and has made a call that the leader has not.
  [[nodiscard]] bool awaits_call(uint32_t replica) const;
  // It was at the cursor at one moment, though the follower may be running.
  [[nodiscard]] std::optional<StreamRecord> next_record(uint32_t replica) const;
  [[nodiscard]] StreamRecord record_at(uint64_t position) const;
  // The fragments that the ring still holds, from at most `reach` before the position to the head.
  [[nodiscard]] std::vector<RecordView> history(uint64_t position, uint64_t reach) const;
  // Produces a record for the holder of the turn and consumes it for its twins, all stopped.
  void append_for_all(broker::RecordHeader header, std::span<const std::byte> payload = {});

  // After followers' tasks have died, since one of them may have been watching the stream.
  void rouse_followers();
  // Wakes the task whose record each follower is to read next.
  void ring_followers();
  void drop_follower(uint32_t replica);
  void ring_task(uint32_t replica, TaskId task);
  // The followers, which must all be stopped or waiting, pass over the records before it.
  void move_followers_to(uint64_t position);

  Attachments attached;
  bool reuses_ids = false;  // Safe only if each task has a stream of its own, which ends with it.

 private:
  void publish_task_count() { state().tasks = ids_.count() - (expects_newcomers_ ? 0 : 1); }

  UniqueFd memory_file_;
  std::shared_ptr<std::byte> memory_;
  broker::Ring ring_;
  broker::Bits followers_;
  report::Stats& stats_;
  std::bitset<broker::kMaxTasks> ids_{1};
  TaskId last_id_ = 0;
  bool expects_newcomers_ = false;
};

}  // namespace tandem::tasks
