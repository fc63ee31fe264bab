// What the leader knows about its descriptors. Entries are filled in when they are first needed.
#pragma once

#include "broker/descriptors.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Zeroed, it says that nothing is known.
struct FileEntry {
  broker::FdKind kind;
  bool has_flags : 1;
  bool is_nonblocking : 1;
  bool is_readable : 1;
  bool is_read_only : 1;  // As the program has opened it; otherwise this is not known.
  bool appends : 1;
  bool is_synchronous : 1;  // O_DIRECT or O_SYNC.
  bool is_null_device : 1;
  bool is_suspect : 1;  // It could be one that ghumvee keeps from the program.
  // The rest is for the courier.
  bool has_protocol : 1;
  bool is_inet : 1;
  bool is_tcp : 1;
  bool may_lead_back : 1;  // Its peer may be a socket of this same process.
  bool is_ordinary : 1;    // A file to which the courier's writes are as good as the leader's.
  bool has_ample_room : 1;
  bool takes_output : 1;  // It has been accepted, or the latest write to it has succeeded.
  bool is_closing : 1;
  uint8_t setbacks;  // Of the descriptor's Mark, as last seen.
  uint8_t errors;
  broker::Leeway leeway;
  uint16_t file_hash;
  uint32_t room;         // What a socket is sure to take. For a file, when its disk was looked at.
  uint32_t promised_at;  // A part of the position after its latest promise.
};
static_assert(sizeof(FileEntry) == broker::hidden::kFileMapEntryBytes);

class FileMap {
 public:
  explicit FileMap(const Context& context) : context_(context) {}

  // Null if the map has no place for it.
  [[nodiscard]] FileEntry* find(uint64_t fd) const;
  // With its kind, which is FdKind::None if it is not open.
  FileEntry& classified(uint64_t fd);
  // With its status flags too.
  FileEntry& with_flags(uint64_t fd);

  broker::FdKinds kinds_of(const broker::Capture& call);
  bool may_block(const broker::Capture& call);
  // ghumvee must see such a write. If the file is mapped, a follower that lags would see the change
  // too early. If it is a standard stream, a recording needs the order.
  bool writes_watched_file(const broker::Capture& call);
  // The same goes for any transfer on a file of which the replicas map copies.
  bool names_copied_file(const broker::Capture& call);
  // Whether this read may have brought bytes that stand for others.
  bool may_have_read_stand_ins(const broker::Capture& call);
  // Whether this write has bytes that ghumvee may let differ.
  bool writes_within_leeway(const broker::Capture& call);

  void update(const broker::Capture& call, int64_t result);

  void forget(uint64_t first, uint64_t last);

 private:
  const Context& context_;
  FileEntry spare_{};
};

}  // namespace tandem::ipmon
