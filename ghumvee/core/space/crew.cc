#include "ghumvee/core/space/crew.h"

#include <fmt/core.h>

#include <cerrno>

#include "broker/heap_aliases.h"
#include "broker/results.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::space {

uint64_t Twin::local_pointer(uint64_t portable) const {
  tracee::RemoteMemory memory = tracee.memory();
  return broker::to_local(replica.window, memory, portable);
}

uint64_t Twin::portable_pointer(uint64_t local) const {
  tracee::RemoteMemory memory = tracee.memory();
  return broker::to_portable(replica.window, memory, local);
}

void require(Twin& twin, int64_t result, std::string_view purpose) {
  if (!broker::is_error(result) || twin.tracee.is_gone()) return;
  errno = static_cast<int>(-result);
  throw_errno(fmt::format("{} in replica {}", purpose, twin.replica.index));
}

void call_in_all(const Crew& crew, uint64_t number, std::string_view purpose,
                 const std::function<Arguments(Twin&)>& arguments) {
  for (Twin* twin : crew) twin->tracee.start_call(number, arguments(*twin));
  for (Twin* twin : crew) require(*twin, twin->tracee.finish_call(), purpose);
}

}  // namespace tandem::space
