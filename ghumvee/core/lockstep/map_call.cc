// mmap: where a new mapping goes, and what ghumvee notes of it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/lockstep/memory_calls.h"
#include "ghumvee/core/tasks/startup.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using broker::kPageBytes;
using space::Layout;
using space::Region;
using space::Sharing;
using space::Span;

constexpr uint64_t kHugePageBytes = 2 * broker::kMiB;
constexpr int kNoFile = -1;

// The loader first maps the whole of a library in one piece, and marks it with MAP_DENYWRITE.
bool is_code(const MapRequest& request) {
  return (request.protection & PROT_EXEC) != 0 || (request.flags & MAP_DENYWRITE) != 0;
}

std::optional<uint64_t> choose_address(const Layout& layout, const MapRequest& request, int file) {
  const Span wanted{broker::align_down(request.span.start, kPageBytes), request.span.size};
  if (layout.honours(wanted, (request.protection & PROT_EXEC) != 0)) return wanted.start;
  if ((request.flags & MAP_32BIT) != 0)
    return layout.regions.find_room({broker::kGiB, broker::kGiB}, wanted.size, kPageBytes);
  // As the kernel does, for transparent huge pages.
  const bool is_huge = (request.flags & MAP_HUGETLB) != 0 ||
                       ((request.flags & MAP_ANONYMOUS) != 0 && wanted.size % kHugePageBytes == 0);
  const uint64_t alignment = is_huge ? kHugePageBytes : kPageBytes;
  if (is_code(request)) return layout.place(wanted.size, alignment);
  return file == kNoFile ? layout.place_data(wanted.size, alignment)
                         : layout.place_file(wanted.size, alignment);
}

std::string name_of(int file) { return read_link(link_to(file)); }

std::optional<uint64_t> shuffled_address(AgreedCall& call, const MapRequest& request, int file) {
  const Layout& layout = call.process.space->layout;
  if (!layout.is_shuffled || file == kNoFile || !is_code(request) ||
      (request.flags & MAP_32BIT) != 0) {
    return std::nullopt;
  }
  const std::optional<uint64_t> start = layout.place_shuffled(request.span.size);
  if (!start) tasks::warn_of_unshuffled(call.world, name_of(file));
  return start;
}

bool reaches_monitor(const AgreedCall& call, Span span) {
  return call.world.options.has(config::Guard::MonitorMemory) &&
         std::ranges::any_of(call.task.crew, [span](const Twin* twin) {
           return broker::belongs_to_monitor(twin->replica.window,
                                             {twin->local(span.start), span.size});
         });
}

// Gives the request its address. Returns an errno, or 0.
int place(AgreedCall& call, MapRequest& request, int file) {
  const Layout& layout = call.process.space->layout;
  if (request.span.size > space::kCommonZone.size && !layout.is_kernels) return ENOMEM;
  const bool is_fixed = (request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0;
  if (is_fixed && reaches_monitor(call, request.span)) return ENOMEM;
  if (!is_fixed && layout.is_kernels) {
    if (call.agreed().names_monitor) request.span.start = 0;
  } else if (!is_fixed) {
    std::optional<uint64_t> start = shuffled_address(call, request, file);
    if (!start) start = choose_address(layout, request, file);
    if (!start) return ENOMEM;
    request.span.start = *start;
    request.flags |= MAP_FIXED_NOREPLACE;
  }
  const bool is_executable = (request.protection & PROT_EXEC) != 0;
  return is_executable && refuses_code_at(call, request.span.start) ? EACCES : 0;
}

Co<int64_t> map_in_all(AgreedCall& call, const MapRequest& request, const space::Loan* loan) {
  return change_all(call, SYS_mmap,
                    [&request, loan, more = call.process.space->new_mapping_flags](Twin& twin) {
                      return Arguments{twin.local(request.span.start),
                                       request.span.size,
                                       request.protection,
                                       request.flags | more,
                                       loan != nullptr ? loan->fd_in(twin) : 0,
                                       request.offset};
                    });
}

// A file costs each follower three calls, and a server may map one for each request.
Co<int64_t> map_with_file(AgreedCall& call, const MapRequest& request, int file) {
  if (file == kNoFile) co_return co_await map_in_all(call, request, nullptr);
  const space::IpmonLabels& labels = space::ipmon_labels();
  for (Twin* follower : call.task.followers())
    follower->tracee.relay_calls(follower->replica.ipmon + labels.relay);
  const space::Loan loan(call.task.crew, call.process.space->hidden, file,
                         static_cast<int>(call.arg(4)));
  const int64_t result = co_await map_in_all(call, request, &loan);
  for (Twin* twin : call.task.followers())
    twin->tracee.close_on_return(loan.fd_in(*twin), twin->replica.ipmon + labels.relay_end);
  co_return result;
}

Sharing sharing_of(uint64_t flags, const struct stat* file) {
  if ((flags & MAP_SHARED) == 0) return Sharing::Private;
  const bool is_dev_zero =
      file != nullptr && S_ISCHR(file->st_mode) && file->st_rdev == makedev(1, 5);
  return file == nullptr || is_dev_zero ? Sharing::Anonymous : Sharing::File;
}

void note_mapping(AgreedCall& call, const MapRequest& request, Region region, int file) {
  space::AddressSpace& space = *call.process.space;
  region.is_file = file != kNoFile;
  region.file_offset = request.offset;
  region.has_huge_pages = (request.flags & MAP_HUGETLB) != 0;
  region.may_execute = (request.protection & PROT_EXEC) != 0;
  space.forget(region.span);
  if (region.may_execute) {
    if (region.is_file && region.sharing == Sharing::Private)
      region.code = call.world.code_files.analyse(file);
    if (const size_t gadgets =
            space::admit_mapped_code(call.task.survivors(), space, region, request.protection)) {
      tasks::warn_of_gadgets(call.world, region.is_file ? name_of(file) : "mapped memory", gadgets);
    }
    check_for_writable_code(call, region.span, request.protection);
    if ((request.protection & PROT_WRITE) != 0) space.layout.regions.forget_code(region.span);
  } else {
    space.layout.regions.add(region);
  }
  warn_if_common(call, region.span.start, region.may_execute);
}

}  // namespace

MapRequest map_request_of(const AgreedCall& call) {
  return {pages(call.arg(0), call.arg(1)), call.arg(2), call.arg(3), call.arg(5)};
}

Co<int64_t> map_own_files(AgreedCall& call, MapRequest request, const space::Loan& files,
                          std::shared_ptr<void> held) {
  if (const int error = place(call, request, kNoFile)) co_return -error;
  const int64_t result = co_await map_in_all(call, request, &files);
  if (broker::is_error(result)) co_return result;
  const Span span{static_cast<uint64_t>(result), request.span.size};
  note_mapping(call, request,
               {.span = span, .sharing = Sharing::Anonymous, .held = std::move(held)}, kNoFile);
  co_return result;
}

Co<Outcome> handle_mmap(AgreedCall& call) {
  MapRequest request = map_request_of(call);
  if (request.offset % kPageBytes != 0) co_return -EINVAL;

  UniqueFd file;
  struct stat status {};
  if ((request.flags & MAP_ANONYMOUS) == 0) {
    file = copy_leader_fd(call.world, call.task, call.arg(4));
    if (!file || fstat(file.get(), &status) != 0 || (fcntl(file.get(), F_GETFL) & O_PATH) != 0)
      co_return -EBADF;
  }
  if (request.span.size == 0) co_return call.arg(1) == 0 ? -EINVAL : -ENOMEM;
  const Sharing sharing = sharing_of(request.flags, file ? &status : nullptr);
  // ENODEV, because programs fall back to read and write on filesystems that cannot map.
  if (sharing == Sharing::File && (request.protection & PROT_WRITE) != 0 &&
      refuses_shared_file(call, name_of(file.get()))) {
    co_return -ENODEV;
  }
  if (const int error = place(call, request, file.get())) co_return -error;

  const int64_t result = co_await map_with_file(call, request, file.get());
  if (broker::is_error(result)) co_return result;

  const bool is_library = (request.flags & MAP_DENYWRITE) != 0;
  if (file) call.world.tell(&tasks::Feature::on_mapping, call.task, file.get(), is_library);
  note_mapping(call, request, {{static_cast<uint64_t>(result), request.span.size}, sharing},
               file.get());
  if (file && !is_library)
    call.process.domain->state().mapped_files.add(broker::file_hash(status.st_ino));
  co_return result;
}

}  // namespace tandem::lockstep
