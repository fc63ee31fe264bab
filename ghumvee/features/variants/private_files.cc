#include "ghumvee/features/variants/private_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/own_layouts.h"
#include "ghumvee/core/lockstep/path_calls.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::variants {
namespace {

using broker::Act;
using broker::Role;

// ghumvee must never block on it, and must not read out a replica or the stream through it.
bool can_be_private(int file) {
  constexpr unsigned kMemoryDevices = 1;
  constexpr std::array kHarmlessMinors{3U, 5U, 7U, 8U, 9U};  // null, zero, full, random, urandom
  struct stat status {};
  struct statfs filesystem {};
  if (fstat(file, &status) != 0 || fstatfs(file, &filesystem) != 0) return false;
  if (S_ISCHR(status.st_mode)) {
    return major(status.st_rdev) == kMemoryDevices &&
           std::ranges::count(kHarmlessMinors, minor(status.st_rdev)) != 0;
  }
  return (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
         filesystem.f_type != PROC_SUPER_MAGIC && !read_link(link_to(file)).starts_with("/memfd:");
}

UniqueFd copy_from(const Twin& twin, int64_t fd) {
  return tracee::copy_descriptor(twin.process, twin.tracee.tid(), static_cast<int>(fd));
}

// `kept` gets the replica's own descriptor, which is otherwise closed.
UniqueFd open_in(Asker& asker, int flags, int* kept) {
  const Opening opening(asker);
  const open_how how =
      lockstep::how_to_open(flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, opening.mode & ACCESSPERMS);
  const int64_t fd = asker.is_judged_by_paths()
                         ? lockstep::run_alone_by_paths(asker.judge(), how)
                         : asker.twin.tracee.call(
                               SYS_openat, {static_cast<uint64_t>(AT_FDCWD),
                                            asker.staged.at(opening.path_at), how.flags, how.mode});
  if (broker::is_error(fd)) {
    errno = static_cast<int>(-fd);
    return {};
  }
  UniqueFd file = copy_from(asker.twin, fd);
  if (file && !can_be_private(file.get())) file = {};
  if (file) fcntl(file.get(), F_SETFL, flags);
  if (file && kept != nullptr) {
    *kept = static_cast<int>(fd);
  } else {
    asker.twin.tracee.call(SYS_close, {static_cast<uint64_t>(fd)});
  }
  errno = EACCES;
  return file;
}

int64_t add(Asker& asker, PrivateFile entry) {
  PrivateFiles& files = asker.files();
  if (files.size() >= kMaxPrivateFiles) return -EMFILE;
  uint64_t number = broker::kFirstPrivateFd;
  while (files.contains(number)) ++number;
  files[number] = std::move(entry);
  return static_cast<int64_t>(number);
}

// The program may have closed that number, and another file may have it by now.
bool leader_still_has(const Asker& asker, const PrivateFile& entry) {
  struct stat ours {};
  struct stat theirs {};
  return entry.in_leader >= 0 && fstat(entry.file->get(), &ours) == 0 &&
         fstat(copy_from(asker.twin, entry.in_leader).get(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

int64_t map_private_file(Asker& asker, const PrivateFile& entry, bool is_loaders) {
  if (!asker.task.process.space->has_own_layouts()) return -ENODEV;
  if ((asker.arg(2) & PROT_EXEC) != 0 && !is_loaders) return -EACCES;
  if (!asker.twin.replica.leads()) {
    return lockstep::change_own_memory(asker.world, asker.task, asker.twin, entry.file->get());
  }
  if (!leader_still_has(asker, entry)) return -ENODEV;
  asker.twin.tracee.edit_registers().r8 = entry.in_leader;
  return lockstep::change_own_memory(asker.world, asker.task, asker.twin);
}

// ghumvee's copy of a call has no unmapped page to stand in for memory that is missing.
bool names_missing_memory(const broker::Capture& call) {
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    const bool is_pointer = call.row->args.at(arg).kind > broker::Kind::Word;
    if (is_pointer && call.compared.at(arg) == broker::kBadPointer) return true;
  }
  return std::ranges::any_of(call.inputs, &broker::Input::faulted);
}

int64_t run_in_ghumvee(Asker& asker, const PrivateFile& entry) {
  const broker::Arguments& staged = asker.call->staged;
  if (names_missing_memory(*asker.call)) return -EFAULT;
  const long result = syscall(asker.row().number, entry.file->get(), staged[1], staged[2],
                              staged[3], staged[4], staged[5]);
  return asker.deliver(result < 0 ? -errno : result);
}

int64_t control(Asker& asker, PrivateFile& entry) {
  switch (asker.arg(1)) {
    case F_GETFD: return entry.closes_on_exec ? FD_CLOEXEC : 0;
    case F_SETFD: entry.closes_on_exec = (asker.arg(2) & FD_CLOEXEC) != 0; return 0;
    case F_DUPFD:
    case F_DUPFD_CLOEXEC: return add(asker, {entry.file, asker.arg(1) == F_DUPFD_CLOEXEC});
    case F_GETFL: return run_in_ghumvee(asker, entry);
    case F_SETFL: return (asker.arg(2) & O_ASYNC) != 0 ? -EINVAL : run_in_ghumvee(asker, entry);
    default: return -EINVAL;
  }
}

}  // namespace

Opening::Opening(const Asker& asker)
    : path_at(asker.row().position_of(Role::Path)),
      flags(asker.row().has(Role::DescriptorFlags)
                ? static_cast<int>(asker.row().word(Role::DescriptorFlags, asker.call->compared))
                : O_CREAT | O_WRONLY | O_TRUNC),
      mode(asker.row().word(Role::Mode, asker.call->compared)) {}

int64_t open_private_file(Asker& asker) {
  if (asker.files().size() >= kMaxPrivateFiles) return -EMFILE;
  const int flags = Opening(asker).flags;
  const bool keeps = asker.twin.replica.leads() && asker.row().call_class == broker::Class::Open;
  PrivateFile entry{nullptr, (flags & O_CLOEXEC) != 0};
  UniqueFd file = open_in(asker, flags, keeps ? &entry.in_leader : nullptr);
  if (!file) return -errno;
  entry.file = std::make_shared<UniqueFd>(std::move(file));
  return add(asker, std::move(entry));
}

UniqueFd open_as_replica(Asker& asker, int flags) { return open_in(asker, flags, nullptr); }

int64_t adopt_private_file(Asker& asker, UniqueFd file, int flags) {
  return add(asker, {std::make_shared<UniqueFd>(std::move(file)), (flags & O_CLOEXEC) != 0});
}

bool opens_own_map(const Asker& asker) {
  return asker.row().call_class == broker::Class::Open &&
         asker.text(Opening(asker).path_at) == broker::kOwnMap;
}

int64_t open_own_map(Asker& asker) {
  if (asker.is_judged_by_paths()) {
    const int64_t fd =
        lockstep::run_alone_by_paths(asker.judge(), lockstep::how_to_open(O_PATH, 0));
    if (broker::is_error(fd)) return fd;
    asker.twin.tracee.call(SYS_close, {static_cast<uint64_t>(fd)});
  }
  const std::string maps = read_file(asker.twin.tracee.proc_path("maps"));
  std::string shown;
  for (const std::string_view text : tracee::lines_of(maps)) {
    const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text);
    if (line && !broker::belongs_to_monitor(asker.twin.replica.window, line->span)) {
      shown.append(text).push_back('\n');
    }
  }
  UniqueFd copy(memfd_create("maps", MFD_CLOEXEC));
  if (pwrite(copy.get(), shown.data(), shown.size(), 0) != std::ssize(shown)) return -ENOMEM;
  return adopt_private_file(asker, std::move(copy), Opening(asker).flags);
}

int64_t use_private_file(Asker& asker, bool is_loaders) {
  const broker::Row& row = asker.row();
  const auto found = asker.files().find(asker.arg(row.act == Act::Map ? 4 : 0));
  if (found == asker.files().end()) return -EBADF;
  PrivateFile& entry = found->second;
  // What such a call may do was settled when the file was opened.
  if (row.is(broker::Trait::WithinFile)) return run_in_ghumvee(asker, entry);
  switch (row.act) {
    case Act::Map: return map_private_file(asker, entry, is_loaders);
    case Act::FileControl: return control(asker, entry);
    case Act::DeviceControl: return -ENOTTY;
    case Act::LockFile: return flock(entry.file->get(), asker.arg(1) | LOCK_NB) == 0 ? 0 : -errno;
    case Act::Stat:
    case Act::StatExtended: return asker.text(1) == "" ? run_in_ghumvee(asker, entry) : -ENOTSUP;
    default: break;
  }
  if (row.is(broker::Trait::CopiesDescriptor)) return add(asker, {entry.file});
  if (row.effect != broker::Effect::Closes) return -ENOTSUP;
  if (leader_still_has(asker, entry))
    asker.twin.tracee.call(SYS_close, {static_cast<uint64_t>(entry.in_leader)});
  asker.files().erase(found);
  return 0;
}

}  // namespace tandem::variants
