// A replica's end of the post.
#pragma once

#include "broker/post.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

class OutboxWriter {
 public:
  explicit OutboxWriter(const Context& context)
      : context_(context),
        post_(context.hidden<std::byte>(broker::hidden::kPost), context.process.post_channels),
        channel_(context.task.has_lane ? context.task.id : 0) {}

  // Unless this is true, nothing else here may be used. A vfork child has other descriptors than
  // the courier of the memory that it borrows.
  [[nodiscard]] bool exists() const {
    return channel_ < post_.channels() && !context_.task.has_own_files;
  }
  [[nodiscard]] const broker::Ledger& ledger() const { return post_.ledger(); }
  [[nodiscard]] broker::Bells& bells() const { return post_.bells(); }
  [[nodiscard]] uint64_t head() const {
    return post_.outbox(context_.process.replica, channel_).head.load(std::memory_order_relaxed);
  }
  [[nodiscard]] uint64_t delivered() const { return post_.delivered(channel_); }

  [[nodiscard]] bool has_room(const broker::Parcel& parcel) const {
    return post_.has_room(context_.process.replica, channel_, parcel);
  }
  void put(const broker::Parcel& parcel) const {
    post_.put(context_.process.replica, channel_, parcel);
  }

  // For a replica that may have been the last to send a parcel. The courier is left to its nap
  // unless somebody waits for it.
  void tell_courier(bool is_urgent) const;
  // For a follower that has nothing more to check.
  void urge_courier() const;
  // For the leader: until the courier has delivered all parcels before `position`.
  void await(uint64_t position) const;
  // What the task's latest parcel has come to.
  [[nodiscard]] int64_t answer() const { return ledger().answers[context_.task.id]; }

 private:
  void ring(broker::Rest at_least) const;
  void sleep_until(uint64_t position) const;

  const Context& context_;
  broker::Post post_;
  uint32_t channel_;
};

inline std::optional<broker::Parcel> parcel_of(const broker::Capture& call,
                                               const broker::RecordHeader& enter) {
  return broker::wrap(*call.row, call.compared, {call.inputs.begin(), call.inputs.end()}, enter);
}

// Fills in what the kernel would have written for a call that the courier has made.
void stage_courier_outputs(broker::Capture& call, int64_t result);

}  // namespace tandem::ipmon
