// ghumvee's view of one process's post; see broker/post.h.
#pragma once

#include <memory>

#include "broker/post.h"
#include "ghumvee/core/tasks/world.h"
#include "ghumvee/platform/base/mapping.h"

namespace tandem::delivery {

class PostMemory {
 public:
  // Maps a new post into the task's stopped crew. Null if the leader has no descriptor to spare.
  static std::unique_ptr<PostMemory> open(const tasks::World& world, tasks::Task& task);
  // Makes IP-MON in each twin of a new process forget its parent's.
  static void disown(tasks::Task& child);

  PostMemory(int fd, uint32_t replicas, uint32_t channels);

  [[nodiscard]] const broker::Post& post() const { return post_; }
  [[nodiscard]] broker::Ledger& ledger() const { return post_.ledger(); }
  [[nodiscard]] uint64_t bytes() const { return mapping_.bytes().size(); }

  void set_voters(uint32_t replicas) const;
  // Whether the courier has yet to deliver a parcel that all voters have sent, or that any has.
  [[nodiscard]] bool has_agreed_parcels() const;
  [[nodiscard]] bool has_any_parcels() const;

  // Appends to one replica's outbox what another's has at that position.
  void copy_parcel(uint32_t from, uint32_t to, uint32_t channel, uint64_t stride) const;

  void wake_courier() const;
  // They then find that the ledger is closed.
  void wake_leaders() const;

 private:
  [[nodiscard]] uint32_t senders(uint32_t channel) const;

  Mapping mapping_;
  broker::Post post_;
};

// Null for a parallel task that is one too many.
std::optional<uint32_t> channel_of(const tasks::Task& task, const broker::Post& post);

}  // namespace tandem::delivery
