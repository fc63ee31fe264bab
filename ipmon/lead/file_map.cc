#include "ipmon/lead/file_map.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "broker/questions.h"
#include "broker/scratch.h"

namespace tandem::ipmon {
namespace {

using broker::address_of;
using broker::Effect;
using broker::FdKind;

constexpr dev_t kNullDevice = 1U << 8U | 3U;

bool is_procfs(const Context& context, uint64_t fd, const struct stat& status) {
  struct statfs filesystem {};
  return broker::could_be_procfs(status) &&
         context.own_call(SYS_fstatfs, {fd, address_of(&filesystem)}) == 0 &&
         filesystem.f_type == PROC_SUPER_MAGIC;
}

}  // namespace

FileEntry* FileMap::find(uint64_t fd) const {
  if (fd >= context_.process.fd_limit || context_.task.has_own_files) return nullptr;
  context_.process.highest_fd = std::max<uint32_t>(context_.process.highest_fd, fd);
  return context_.hidden<FileEntry>(broker::hidden::kFileMap) + fd;
}

FileEntry& FileMap::classified(uint64_t fd) {
  FileEntry* mapped = find(fd);
  FileEntry& entry = mapped != nullptr ? * mapped : spare_ = {};
  if (entry.kind != FdKind::None || static_cast<int64_t>(fd) < 0) return entry;
  struct stat status {};
  if (context_.own_call(SYS_fstat, {fd, address_of(&status)}) == 0) {
    const bool is_proc = is_procfs(context_, fd, status);
    entry.kind = broker::kind_of(status, is_proc);
    entry.is_null_device = S_ISCHR(status.st_mode) && status.st_rdev == kNullDevice;
    entry.file_hash = broker::file_hash(status.st_ino);
    entry.is_suspect = is_proc || status.st_nlink == 0;  // The replication buffer has no name.
  }
  return entry;
}

FileEntry& FileMap::with_flags(uint64_t fd) {
  FileEntry& entry = classified(fd);
  if (entry.has_flags || entry.kind == FdKind::None) return entry;
  const int64_t flags = context_.own_call(SYS_fcntl, {fd, F_GETFL});
  if (flags < 0) return entry;
  entry.has_flags = true;
  entry.is_nonblocking = (flags & O_NONBLOCK) != 0;
  entry.is_readable = (flags & O_ACCMODE) != O_WRONLY && (flags & O_PATH) == 0;
  entry.appends = (flags & O_APPEND) != 0;
  entry.is_synchronous = (flags & (O_DIRECT | O_DSYNC)) != 0;
  return entry;
}

broker::FdKinds FileMap::kinds_of(const broker::Capture& call) {
  return kinds_in(call, [this](uint64_t fd) { return classified(fd).kind; });
}

bool FileMap::may_block(const broker::Capture& call) {
  bool blocks = false;
  for_each_fd(call, [&](uint64_t fd) {
    const FdKind kind = classified(fd).kind;
    if (kind == FdKind::None || kind == FdKind::File || kind == FdKind::Proc) return;
    blocks = blocks || !with_flags(fd).is_nonblocking;
  });
  return blocks;
}

bool FileMap::writes_watched_file(const broker::Capture& call) {
  const FileEntry& entry = classified(call.row->word(Role::Target, call.compared));
  return (entry.kind == FdKind::File && context_.shared().mapped_files.has(entry.file_hash)) ||
         std::ranges::count(context_.process.recorded_streams, entry.file_hash + 1U) != 0;
}

bool FileMap::names_copied_file(const broker::Capture& call) {
  using enum broker::Class;
  const broker::Class call_class = call.row->call_class;
  if (call_class != Read && call_class != Write && call_class != Sync) return false;
  bool is_copied = false;
  for_each_fd(call, [&](uint64_t fd) {
    const FileEntry& entry = classified(fd);
    is_copied |= entry.kind == FdKind::File && context_.shared().copied_files.has(entry.file_hash);
  });
  return is_copied;
}

bool FileMap::may_have_read_stand_ins(const broker::Capture& call) {
  if (call.row->call_class != broker::Class::Read) return false;
  const FileEntry& entry = classified(call.compared[0]);
  return (entry.kind == FdKind::Pipe || (entry.kind == FdKind::Socket && !entry.is_inet)) &&
         context_.shared().stand_in_pipes.has(entry.file_hash);
}

bool FileMap::writes_within_leeway(const broker::Capture& call) {
  using broker::Leeway;
  const broker::Masking masking = context_.process.masking;
  const uint64_t fd = call.row->word(Role::Target, call.compared);
  FileEntry& entry = classified(fd);
  if (masking == broker::Masking::Off || entry.kind == FdKind::None || !holds_its_bytes(*call.row))
    return false;
  if (entry.leeway == Leeway::Unknown) {
    context_.request(broker::Request::Leeway, fd);
    entry.leeway = static_cast<Leeway>(context_.task.request_value);
  }
  if (entry.leeway == Leeway::AnyBytes) return true;
  if (entry.leeway == Leeway::None && masking != broker::Masking::Everywhere) return false;
  const std::span<const std::byte> bytes = call.bytes_of(1);
  // The call comes from a library, and so from among the mappings. Its buffer is often on the heap.
  return spells_address(bytes, context_.process.window) ||
         (entry.leeway == Leeway::OwnPipe &&
          (broker::has_short_address_near(bytes, context_.task.frame.rip) ||
           broker::has_short_address_near(bytes, context_.task.frame.rsi)));
}

void FileMap::forget(uint64_t first, uint64_t last) {
  for (uint64_t fd = first; fd <= last && fd <= context_.process.highest_fd; ++fd) {
    if (FileEntry* entry = find(fd)) *entry = {};
  }
}

void FileMap::update(const broker::Capture& call, int64_t result) {
  const auto first = static_cast<uint32_t>(call.compared[0]);
  const auto second = static_cast<uint32_t>(call.compared[1]);
  switch (call.row->effect) {
    case Effect::None: return;
    case Effect::Closes: return forget(first, first);
    case Effect::ClosesRange: return forget(first, second);
    case Effect::Replaces: return forget(second, second);
    case Effect::ChangesFlags:
      if (FileEntry* entry = find(first)) entry->has_flags = false;
      return;
    case Effect::MakesSocket:
      if (FileEntry* entry = find(result)) {
        *entry = {};
        entry->kind = FdKind::Socket;
        entry->has_flags = true;
        entry->is_nonblocking =
            (call.row->word(Role::DescriptorFlags, call.compared) & SOCK_NONBLOCK) != 0;
        entry->takes_output = call.row->call_class == broker::Class::Accept;
        if (entry->takes_output || first != AF_UNIX) entry->leeway = broker::Leeway::None;
      }
      return;
  }
}

}  // namespace tandem::ipmon
