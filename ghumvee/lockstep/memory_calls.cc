// Calls that change the address space. ghumvee chooses the addresses; each replica makes the call.
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "broker/results.h"
#include "ghumvee/lockstep/handlers.h"

namespace tandem::lockstep {
namespace {

using broker::is_error;
using broker::kPageBytes;
using broker::kPortableWindow;
using space::Layout;
using space::Region;
using space::Sharing;
using space::Span;

constexpr uint64_t kHugePageBytes = 2 * broker::kMiB;

Span pages(uint64_t start, uint64_t bytes) { return {start, broker::align_up(bytes, kPageBytes)}; }

// Returns the leader's result as a portable address.
Co<int64_t> change_all(Call& call, uint64_t number, std::function<Arguments(Twin&)> arguments) {
  Task& task = call.task;
  for (Twin* twin : task.crew) twin->tracee.start_call(number, arguments(*twin));
  co_await task.calls_done();
  Twin& leader = task.leader();
  const int64_t result = leader.tracee.call_result();
  for (Twin* follower : task.followers()) {
    const int64_t own = follower->tracee.call_result();
    if (is_error(own) == is_error(result)) continue;
    space::require(is_error(own) ? *follower : leader, is_error(own) ? own : result,
                   "change memory as the other replicas did");
  }
  co_return static_cast<int64_t>(leader.portable(result));
}

Co<int64_t> change_all_alike(Call& call) { return change_all(call, call.number, own_arguments); }

std::optional<uint64_t> choose_address(const Layout& layout, Span wanted, uint64_t protection,
                                       uint64_t flags) {
  wanted.start = broker::align_down(wanted.start, kPageBytes);
  if (layout.honours(wanted, (protection & PROT_EXEC) != 0)) return wanted.start;
  if ((flags & MAP_32BIT) != 0)
    return layout.regions.find_room({broker::kGiB, broker::kGiB}, wanted.size, kPageBytes);
  // As the kernel does, for transparent huge pages.
  const bool is_huge = (flags & MAP_HUGETLB) != 0 ||
                       ((flags & MAP_ANONYMOUS) != 0 && wanted.size % kHugePageBytes == 0);
  return layout.place(wanted.size, is_huge ? kHugePageBytes : kPageBytes);
}

Sharing sharing_of(uint64_t flags, const struct stat* file) {
  if ((flags & MAP_TYPE) == MAP_PRIVATE) return Sharing::Private;
  const bool is_dev_zero =
      file != nullptr && S_ISCHR(file->st_mode) && file->st_rdev == makedev(1, 5);
  return file == nullptr || is_dev_zero ? Sharing::Anonymous : Sharing::File;
}

int64_t refuse_shared_file(Call& call, int error) {
  call.world.reporter.warning("shared-mapping",
                              "a writable shared mapping of a file was refused: it would "
                              "let replicas talk to each other and to outsiders unchecked");
  return -error;
}

void note_mapping(Call& call, Region region, int file) {
  space::AddressSpace& space = *call.process.space;
  const uint64_t protection = call.arg(2);
  if (file >= 0 && (protection & PROT_EXEC) != 0 && region.sharing == Sharing::Private) {
    region.code = call.world.code_files.analyse(file);
    region.file_offset = call.arg(5);
  }
  space.forget(region.span);
  space.layout.regions.add(region);
  if (region.code) space.patcher.prepare(call.task.crew, space.layout, region);
  if (!kPortableWindow.contains(region.span.start)) {
    call.world.reporter.warning("fixed-address",
                                "the program has mapped memory at an address of its own "
                                "choice, which is the same in every replica");
  }
}

}  // namespace

Co<Outcome> handle_mmap(Call& call) {
  const uint64_t protection = call.arg(2);
  uint64_t flags = call.arg(3);
  Span span = pages(call.arg(0), call.arg(1));
  if (call.arg(1) == 0) co_return -EINVAL;
  if (call.arg(1) > broker::kWindowBytes) co_return -ENOMEM;

  UniqueFd file;
  struct stat status {};
  if ((flags & MAP_ANONYMOUS) == 0) {
    file = copy_leader_fd(call.task, call.arg(4));
    if (!file || fstat(file.get(), &status) != 0) co_return -EBADF;
  }
  const Sharing sharing = sharing_of(flags, file ? &status : nullptr);
  // ENODEV, because programs fall back to read and write on filesystems that cannot map.
  if (sharing == Sharing::File && (protection & PROT_WRITE) != 0)
    co_return refuse_shared_file(call, ENODEV);

  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0) {
    const std::optional<uint64_t> start =
        choose_address(call.process.space->layout, span, protection, flags);
    if (!start) co_return -ENOMEM;
    span.start = *start;
    flags |= MAP_FIXED_NOREPLACE;
  }

  std::optional<Loan> loan;
  if (file) loan.emplace(call.task, file.get(), static_cast<int>(call.arg(4)));
  const int64_t result = co_await change_all(call, SYS_mmap, [&](Twin& twin) {
    return Arguments{twin.local(span.start),
                     call.arg(1),
                     protection,
                     flags,
                     loan ? loan->fd_in(twin) : call.arg(4),
                     call.arg(5)};
  });
  if (loan) loan->end();
  if (is_error(result)) co_return result;

  note_mapping(call, {span, sharing}, file.get());
  if (file && (flags & MAP_DENYWRITE) == 0) call.process.domain->note_mapped_file(status.st_ino);
  co_return result;
}

Co<Outcome> handle_munmap(Call& call) {
  const int64_t result = co_await change_all_alike(call);
  if (result == 0) call.process.space->forget(pages(call.arg(0), call.arg(1)));
  co_return result;
}

Co<Outcome> handle_mprotect(Call& call) {
  space::Regions& regions = call.process.space->layout.regions;
  const Span span = pages(call.arg(0), call.arg(1));
  const bool makes_writable = (call.arg(2) & PROT_WRITE) != 0;
  if (makes_writable && regions.has(span, Sharing::File))
    co_return refuse_shared_file(call, EACCES);
  const int64_t result = co_await change_all_alike(call);
  // What the program may change is no longer known from the file, so no more of it is rewritten.
  if (result == 0 && makes_writable) regions.forget_code(span);
  co_return result;
}

Co<Outcome> handle_mremap(Call& call) {
  space::AddressSpace& space = *call.process.space;
  const Span old_span = pages(call.arg(0), call.arg(1));
  Span span = pages(call.arg(0), call.arg(2));
  uint64_t flags = call.arg(3);
  const Region* old_region = space.layout.regions.find(old_span.start);
  const Sharing sharing = old_region != nullptr ? old_region->sharing : Sharing::Private;
  if (call.arg(2) > broker::kWindowBytes) co_return -ENOMEM;

  const bool stays = (flags & MREMAP_DONTUNMAP) == 0 && old_span.size != 0 &&
                     (span.size <= old_span.size ||
                      space.layout.honours({old_span.end(), span.size - old_span.size}, false));
  if ((flags & MREMAP_FIXED) != 0) {
    span.start = call.arg(4);
  } else if (stays) {
    flags &= ~uint64_t{MREMAP_MAYMOVE};
  } else if (const auto start = space.layout.place(span.size);
             start && (flags & MREMAP_MAYMOVE) != 0) {
    span.start = *start;
    flags |= MREMAP_FIXED;
  } else {
    co_return -ENOMEM;
  }
  if (broker::belongs_to_monitor({kPortableWindow.start}, span)) co_return -ENOMEM;

  const int64_t result = co_await change_all(call, SYS_mremap, [&](Twin& twin) {
    return Arguments{twin.local(old_span.start), call.arg(1), call.arg(2), flags,
                     twin.local(span.start)};
  });
  if (is_error(result)) co_return result;
  if ((flags & MREMAP_DONTUNMAP) == 0) space.forget(old_span);
  space.forget(span);
  space.layout.regions.add({span, sharing});
  co_return result;
}

// The kernel's own break is outside the window, so the heap is an ordinary mapping.
Co<Outcome> handle_brk(Call& call) {
  Layout& layout = call.process.space->layout;
  const uint64_t wanted = call.arg(0);
  if (wanted < layout.heap_start || wanted > layout.mappings_top) co_return layout.heap_end;

  const uint64_t old_top = broker::align_up(layout.heap_end, kPageBytes);
  const uint64_t top = broker::align_up(wanted, kPageBytes);
  const bool grows = top > old_top;
  const Span change{std::min(top, old_top), grows ? top - old_top : old_top - top};
  if (change.size != 0) {
    if (grows && !layout.regions.is_free(change)) co_return layout.heap_end;
    const int64_t result =
        co_await change_all(call, grows ? SYS_mmap : SYS_munmap, [&](Twin& twin) {
          return Arguments{twin.local(change.start), change.size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE};
        });
    if (is_error(result)) co_return layout.heap_end;
    layout.regions.remove(change);
    if (grows) layout.regions.add({change});
  }
  co_return layout.heap_end = wanted;
}

}  // namespace tandem::lockstep
