// The kernel's own mlockall would count IP-MON's memory against the program's limit, and fill it.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "broker/results.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::lockstep {
namespace {

// mlock2 fails for memory that cannot be filled, which mlockall passes over. So the first call only
// locks, and the second fills.
int64_t lock_programs_memory(Twin& twin, bool fills) {
  const std::string maps = read_file(twin.tracee.proc_path("maps"));
  for (const std::string_view line : tracee::lines_of(maps)) {
    const std::optional<tracee::MapsLine> mapping = tracee::parse_maps_line(line);
    if (!mapping || mapping->name == "[vsyscall]" ||
        broker::belongs_to_monitor(twin.replica.window, mapping->span))
      continue;
    const auto [start, size] = mapping->span;
    if (const int64_t error = twin.tracee.call(SYS_mlock2, {start, size, MLOCK_ONFAULT}))
      return error;
    if (fills) twin.tracee.call(SYS_mlock, {start, size});
  }
  return 0;
}

}  // namespace

Co<Outcome> handle_mlockall(AgreedCall& call) {
  const uint64_t flags = call.arg(0);
  if ((flags & (MCL_CURRENT | MCL_FUTURE)) == 0 ||
      (flags & ~uint64_t{MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT}) != 0)
    co_return -EINVAL;
  // mmap has no flag that locks without filling, so only the kernel can do this.
  if ((flags & MCL_FUTURE) != 0 && (flags & MCL_ONFAULT) != 0)
    co_return co_await run_everywhere(call);
  const bool fills = (flags & MCL_ONFAULT) == 0;
  for (Twin* twin : call.task.survivors()) {
    // A length of 0 only asks whether the process may lock memory at all.
    const int64_t error = (flags & MCL_CURRENT) != 0 ? lock_programs_memory(*twin, fills)
                                                     : twin->tracee.call(SYS_mlock, {});
    if (error == 0 || twin->tracee.is_gone()) continue;
    if ((flags & MCL_CURRENT) != 0) {
      for (Twin* each : call.task.crew) each->tracee.call(SYS_munlockall, {});
    }
    co_return error;
  }
  call.process.space->new_mapping_flags = (flags & MCL_FUTURE) != 0 ? MAP_LOCKED : 0;
  co_return 0;
}

}  // namespace tandem::lockstep
