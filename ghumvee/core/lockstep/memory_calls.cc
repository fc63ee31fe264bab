// Calls that change the address space. ghumvee chooses the addresses; each replica makes the call.
#include "ghumvee/core/lockstep/memory_calls.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/space/address_space.h"
#include "ghumvee/core/tasks/startup.h"

namespace tandem::lockstep {
namespace {

using broker::is_error;
using broker::kPageBytes;
using broker::kPortableWindow;
using space::Layout;
using space::Region;
using space::Sharing;
using space::Span;

Co<int64_t> change_all_alike(AgreedCall& call) {
  return change_all(call, call.number, own_arguments);
}

void admit_code(AgreedCall& call, Span span) {
  const size_t gadgets =
      space::admit_code(call.task.survivors(), *call.process.space, span, call.world.code_files);
  tasks::warn_of_gadgets(call.world, "memory that the program has made executable", gadgets);
}

std::optional<uint64_t> new_place_for(const Layout& layout, const Region& region, uint64_t size) {
  if (region.may_execute) return layout.place(size);
  return region.is_file ? layout.place_file(size, kPageBytes) : layout.place_data(size);
}

// The kernel looks for other faults before it looks for room.
int why_not_remapped(const AgreedCall& call, const Region* region) {
  constexpr uint64_t kKnownFlags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
  if ((call.arg(3) & ~kKnownFlags) != 0 || call.arg(0) % kPageBytes != 0 || call.arg(2) == 0)
    return EINVAL;
  if (region == nullptr || call.arg(1) > region->span.end() - call.arg(0)) return EFAULT;
  return call.arg(1) == 0 && region->sharing == Sharing::Private ? EINVAL : ENOMEM;
}

// Only a range that grows must be one mapping. Any other may hold several, and gaps.
std::vector<Region> remapped_parts(const space::Regions& regions, Region first, Span old_span,
                                   uint64_t size) {
  first.span = {old_span.start, size};
  return size > old_span.size ? std::vector{first} : regions.within(first.span);
}

Co<Outcome> move_kernels_break(AgreedCall& call) {
  Layout& layout = call.process.space->layout;
  const uint64_t end = co_await change_all_alike(call);
  if (kPortableWindow.contains(layout.heap_start)) layout.heap_start = end;
  if (end > layout.heap_start)
    layout.regions.add({pages(layout.heap_start, end - layout.heap_start)});
  co_return end;
}

}  // namespace

Co<int64_t> change_all(AgreedCall& call, uint64_t number,
                       std::function<Arguments(Twin&)> arguments) {
  Task& task = call.task;
  for (Twin* twin : task.crew) twin->tracee.start_call(number, arguments(*twin));
  co_await task.calls_done();
  Twin& leader = task.witness();
  const int64_t result = leader.tracee.call_result();
  for (Twin* follower : task.followers()) {
    const int64_t own = follower->tracee.call_result();
    if (is_error(own) == is_error(result)) continue;
    space::require(is_error(own) ? *follower : leader, is_error(own) ? own : result,
                   "change memory as the other replicas did");
  }
  co_return static_cast<int64_t>(leader.portable(result));
}

bool refuses_shared_file(AgreedCall& call, std::string_view name) {
  if (!call.world.options.has(config::Guard::SharedMappings)) return false;
  call.world.reporter.refusal(
      "shared-mapping", fmt::format("a writable shared mapping of {} was refused, since outsiders "
                                    "would see it unchecked; --shared-files allows it",
                                    name));
  return true;
}

bool refuses_code_at(AgreedCall& call, uint64_t address) {
  if (!call.world.options.refuses_fixed_code || kPortableWindow.contains(address)) return false;
  call.world.reporter.refusal("fixed-code",
                              "executable memory was refused, because it would lie at the same "
                              "address in every replica; --fixed-code warn allows it");
  return true;
}

// Shared memory can be written through another mapping, or through its file.
void check_for_writable_code(AgreedCall& call, Span span, uint64_t protection) {
  const space::AddressSpace& space = *call.process.space;
  const bool is_writable = (protection & PROT_WRITE) != 0 ||
                           space.layout.regions.has(span, Sharing::Anonymous) ||
                           space.layout.regions.has(span, Sharing::File);
  if (space.guards_key && is_writable) tasks::warn_of_writable_code(call.world);
}

void warn_if_common(AgreedCall& call, uint64_t address, bool is_executable) {
  const Layout& layout = call.process.space->layout;
  if (kPortableWindow.contains(address) || layout.is_kernels ||
      (layout.has_common_data && !is_executable))
    return;
  call.world.reporter.warning(
      "fixed-address", is_executable
                           ? "the program has code at an address that is the same in every replica"
                           : "the program has mapped memory at an address of its own choice, or "
                             "more than --window holds, which is the same in every replica");
}

Co<Outcome> handle_munmap(AgreedCall& call) {
  const int64_t result = co_await change_all_alike(call);
  if (result == 0) call.process.space->forget(pages(call.arg(0), call.arg(1)));
  co_return result;
}

Co<Outcome> handle_mprotect(AgreedCall& call) {
  space::Regions& regions = call.process.space->layout.regions;
  const Span span = pages(call.arg(0), call.arg(1));
  const bool makes_writable = (call.arg(2) & PROT_WRITE) != 0;
  const bool makes_executable = (call.arg(2) & PROT_EXEC) != 0;
  if ((makes_writable && regions.has(span, Sharing::File) && refuses_shared_file(call, "a file")) ||
      (makes_executable && refuses_code_at(call, span.start))) {
    co_return -EACCES;
  }
  const int64_t result = co_await change_all_alike(call);
  // The kernel changes the pages before a hole or a forbidden mapping, and then fails.
  if (result == -EINVAL) co_return result;
  // What the program may change is no longer known from the file, so no more of it is rewritten.
  if (makes_writable) regions.forget_code(span);
  if (makes_executable) check_for_writable_code(call, span, call.arg(2));
  if (makes_executable) warn_if_common(call, span.start, true);
  if (makes_executable && makes_writable) regions.note_executable(span);
  if (makes_executable && !makes_writable) admit_code(call, span);
  co_return result;
}

Co<Outcome> handle_mremap(AgreedCall& call) {
  space::AddressSpace& space = *call.process.space;
  const Span old_span = pages(call.arg(0), call.arg(1));
  Span span = pages(call.arg(0), call.arg(2));
  uint64_t flags = call.arg(3);
  const Region* old_region = space.layout.regions.find(old_span.start);
  Region region = old_region != nullptr ? *old_region : Region{};
  region.file_offset += old_span.start - region.span.start;
  if (call.arg(2) > space::kCommonZone.size) co_return -ENOMEM;
  std::vector<Region> parts = remapped_parts(space.layout.regions, region, old_span, span.size);

  const bool stays = (flags & MREMAP_DONTUNMAP) == 0 && old_span.size != 0 &&
                     (span.size <= old_span.size ||
                      space.layout.honours({old_span.end(), span.size - old_span.size}, false));
  if ((flags & MREMAP_FIXED) != 0) {
    span.start = call.arg(4);
  } else if (space.layout.is_kernels) {
    span.size = std::min(span.size, old_span.size);  // The rest goes only where nothing is.
  } else if (stays) {
    flags &= ~uint64_t{MREMAP_MAYMOVE};
  } else if (const auto start = new_place_for(space.layout, region, span.size);
             start && (flags & MREMAP_MAYMOVE) != 0) {
    span.start = *start;
    flags |= MREMAP_FIXED;
  } else {
    co_return -why_not_remapped(call, old_region);
  }
  if (broker::belongs_to_monitor({kPortableWindow.start}, span)) co_return -ENOMEM;
  if (std::ranges::any_of(parts, &Region::may_execute) && refuses_code_at(call, span.start))
    co_return -EACCES;

  const int64_t result = co_await change_all(call, SYS_mremap, [&](Twin& twin) {
    return Arguments{twin.local(old_span.start), call.arg(1), call.arg(2), flags,
                     twin.local(span.start)};
  });
  if (is_error(result)) co_return result;
  if ((flags & MREMAP_DONTUNMAP) == 0) space.forget(old_span);
  for (Region& part : parts) {
    part.span.start += result - old_span.start;
    part.code = nullptr;
    space.forget(part.span);
    space.layout.regions.add(part);
  }
  // Code may have grown over more of its file, and it has new neighbours.
  for (const Region& part : parts) {
    if (part.may_execute) admit_code(call, part.span);
  }
  co_return result;
}

// The kernel's own break is outside the window, so the heap is an ordinary mapping.
Co<Outcome> handle_brk(AgreedCall& call) {
  Layout& layout = call.process.space->layout;
  if (layout.is_kernels) co_return co_await move_kernels_break(call);
  const uint64_t wanted = call.arg(0);
  if (wanted < layout.heap_start || wanted > layout.heap_limit()) co_return layout.heap_end;

  const uint64_t old_top = broker::align_up(layout.heap_end, kPageBytes);
  const uint64_t top = broker::align_up(wanted, kPageBytes);
  const bool grows = top > old_top;
  const Span change{std::min(top, old_top), grows ? top - old_top : old_top - top};
  if (change.size != 0) {
    if (grows && !layout.regions.is_free(change)) co_return layout.heap_end;
    const int64_t result =
        co_await change_all(call, grows ? SYS_mmap : SYS_munmap, [&](Twin& twin) {
          return Arguments{twin.local(change.start), change.size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE |
                               call.process.space->new_mapping_flags};
        });
    if (is_error(result)) co_return layout.heap_end;
    layout.regions.remove(change);
    if (grows) layout.regions.add({change});
  }
  co_return layout.heap_end = wanted;
}

}  // namespace tandem::lockstep
