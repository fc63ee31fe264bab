#include "ghumvee/core/lockstep/handlers.h"

#include "ghumvee/core/lockstep/memory_calls.h"
#include "ghumvee/core/lockstep/own_layouts.h"
#include "ghumvee/core/lockstep/path_calls.h"

namespace tandem::lockstep {
namespace {

Co<Outcome> unless_a_feature_answers() { co_return -ENOSYS; }

// Servers and allocators unmap such memory all the time, and the result is certain. But anonymous
// mappings merge, and the kernel refuses to cut a hole into one if the process has too many.
bool unmaps_plain_data(const AgreedCall& call) {
  if (!call.does(Act::Unmap) || call.arg(0) % broker::kPageBytes != 0) return false;
  const space::Region* region = call.process.space->layout.regions.find(call.arg(0));
  if (region == nullptr || region->may_execute || region->has_huge_pages || call.arg(1) == 0 ||
      call.arg(1) > region->span.end() - call.arg(0))
    return false;
  const space::Span span = pages(call.arg(0), call.arg(1));
  return region->is_file ||
         (region->sharing == space::Sharing::Private &&
          (span.start == region->span.start || span.end() == region->span.end()));
}

Co<Outcome> unmap_on_resume(AgreedCall& call) {
  call.process.space->forget(pages(call.arg(0), call.arg(1)));
  call.runs_on_resume = true;
  co_return 0;
}

}  // namespace

Co<Outcome> run_by_handler(AgreedCall& call) {
  switch (call.row().act) {
    case Act::Map: return handle_mmap(call);
    case Act::Unmap: return handle_munmap(call);
    case Act::Remap: return handle_mremap(call);
    case Act::Protect: return handle_mprotect(call);
    case Act::SetHeapEnd: return handle_brk(call);
    case Act::AttachSegment:
    case Act::DetachSegment: return unless_a_feature_answers();
    case Act::Clone: return handle_clone(call);
    case Act::Exec: return handle_exec(call);
    case Act::ExitThread:
    case Act::ExitProcess: return handle_exit(call);
    case Act::SetTidAddress:
    case Act::SetRobustList: return handle_thread_word(call);
    case Act::Dumpable: return handle_dumpable(call);
    case Act::SetSignalAction: return handle_sigaction(call);
    case Act::ReturnFromSignal: return handle_sigreturn(call);
    default: throw Error(std::string("no handler for ") + call.row().name);
  }
}

Co<Outcome> run_as_row_says(AgreedCall& call) {
  if (call.process.space->has_own_layouts() && call.row().call_class == broker::Class::Memory)
    return change_each_memory(call);
  if (call.world.options.policy.asks_for_paths(call.row())) return run_by_paths(call);
  if (unmaps_plain_data(call)) return unmap_on_resume(call);
  if (call.does(Act::LockAllMemory)) return handle_mlockall(call);
  if (call.does(Act::UnlockAllMemory)) call.process.space->new_mapping_flags = 0;
  switch (call.row().runs) {
    case broker::Runs::Leader: return run_in_leader(call);
    case broker::Runs::Everywhere: return run_everywhere(call);
    default: return run_by_handler(call);
  }
}

}  // namespace tandem::lockstep
