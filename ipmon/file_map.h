// What the leader knows about its descriptors. Entries are filled in when they are first needed.
#pragma once

#include "broker/capture.h"
#include "ipmon/context.h"

namespace tandem::ipmon {

// Zeroed, it says that nothing is known.
struct FileEntry {
  broker::FdKind kind;
  bool has_flags : 1;
  bool is_nonblocking : 1;
  bool appends : 1;
  // The rest is for deferred output.
  bool is_connected : 1;
  bool has_protocol : 1;
  bool is_stream : 1;
  bool is_tcp : 1;
  bool is_closing : 1;
  uint16_t file_hash;
  uint16_t late_error;
  bool is_read_only : 1;
  bool is_suspect : 1;  // It could be one that ghumvee keeps from the program.
  uint32_t room;        // What the socket is sure to take.
  uint32_t batch;       // The last batch of deferred calls that named it.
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
  bool writes_mapped_file(const broker::Capture& call);
  void update(const broker::Capture& call, int64_t result);

  void forget(uint64_t first, uint64_t last);

 private:
  const Context& context_;
  FileEntry spare_{};
};

// Calls `visit(fd)` for each argument that is a descriptor.
template <typename Visit>
void for_each_fd(const broker::Capture& call, Visit visit) {
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    if (call.row->args[arg].kind == broker::Kind::Fd) visit(call.compared[arg]);
  }
}

}  // namespace tandem::ipmon
