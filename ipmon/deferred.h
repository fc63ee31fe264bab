// Output whose result the leader has promised, and that leaves once the followers have agreed.
//
// A result is promised only where the kernel is sure to give it: appends to files, and sends that
// fit the socket's buffer. So a slow reader meets the kernel's own short writes and EAGAIN, by way
// of the confirm route, and the queue never has to outlive a wait.
#pragma once

#include <optional>

#include "broker/capture.h"
#include "broker/deferred_queue.h"
#include "ipmon/file_map.h"
#include "ipmon/stream_writer.h"

namespace tandem::ipmon {

class Deferred {
 public:
  Deferred(const Context& context, FileMap& files, StreamWriter& writer);

  [[nodiscard]] bool empty() const { return queue_.used == 0; }

  // What the call will return, if that is certain and the queue has room for it.
  std::optional<int64_t> promise(const broker::Capture& call);
  // After the Enter record of a call that `promise` has accepted.
  void enqueue(broker::Capture& call, int64_t result, uint64_t now);

  // Whether the program has closed a descriptor that the call names, and the kernel has not yet.
  [[nodiscard]] bool names_closed_fd(const broker::Capture& call) const;
  // Whether a relaxed call could tell that the queue has not left, or it has waited long enough.
  bool must_precede(const broker::Capture& call, uint64_t now);
  // The same, for what only the result tells. Such a call can be made again.
  [[nodiscard]] bool would_have_changed(const broker::Capture& call, int64_t result) const;
  // Whether this is a wait for events that are likely to be there, so that the batch can grow.
  [[nodiscard]] bool can_outlast(const broker::Capture& call, uint64_t now) const;
  void note_events(const broker::Capture& call, int64_t result);
  void release();

  // The error that an earlier deferred call on the same descriptor has left for this one, or 0.
  int64_t take_late_error(const broker::Capture& call);
  // A send that went through shows that the socket is connected.
  void observe(const broker::Capture& call, int64_t result);

 private:
  using Item = broker::DeferredItem;

  std::optional<int64_t> promise_send(const broker::Capture& call, FileEntry& entry);
  std::optional<int64_t> sendfile_size(const broker::Capture& call);
  bool reserve(uint64_t fd, FileEntry& entry, uint64_t size);
  FileEntry& with_protocol(uint64_t fd);
  [[nodiscard]] bool is_queued(const FileEntry& entry) const;
  [[nodiscard]] bool is_due(uint64_t now) const;
  [[nodiscard]] Item* item_at(uint64_t offset) const;
  void advance(uint64_t item, uint64_t sent);
  void run(Item& item);
  void send_rest(Item& item);

  const Context& context_;
  FileMap& files_;
  StreamWriter& writer_;
  broker::DeferredQueue& queue_;
};

}  // namespace tandem::ipmon
