// Whether a call can go to the courier, and whether its result can be promised.
//
// What the kernel ties to the caller stays with the leader, in lockstep: terminals, size limits,
// and the pid that a Unix socket shows its peer. A result is promised only where the kernel is all
// but sure to give it, so a slow reader meets the kernel's own short writes and EAGAIN.
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>

#include "broker/scratch.h"
#include "ipmon/lead/promises.h"

namespace tandem::ipmon {

class CourierRoute {
 public:
  CourierRoute(const Context& context, FileMap& files, Promises& promises,
               const broker::Capture& call)
      : context_(context), files_(files), promises_(promises), call_(call), fd_(call.compared[0]) {}

  // `enter` has the policy's route, which this raises as far as it must. Null if that is lockstep.
  std::optional<broker::Parcel> choose(broker::RecordHeader& enter);

  // A write that went through shows that the descriptor takes output.
  void observe(int64_t result);

 private:
  [[nodiscard]] bool is_whole_message(const broker::Label& label) const;
  bool can_carry(const broker::Label& label);
  bool can_promise(const broker::Label& label);
  bool can_close_late();
  bool lingers();
  bool has_source_bytes(const broker::Label& label);
  void look_for_room(uint64_t size);
  bool reserve(uint64_t size);
  FileEntry& with_protocol();
  FileEntry& with_outlook();

  const Context& context_;
  FileMap& files_;
  Promises& promises_;
  const broker::Capture& call_;
  uint64_t fd_;
  uint32_t now_ms_ = 0;
  OutboxWriter outbox_{context_};
};

}  // namespace tandem::ipmon
