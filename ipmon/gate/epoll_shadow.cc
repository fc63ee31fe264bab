#include "ipmon/gate/epoll_shadow.h"

#include <sys/epoll.h>

namespace tandem::ipmon {
namespace {

struct Entry {
  uint64_t inverted_key;  // So that zeroed memory is empty.
  uint64_t cookie;
};

// Entries are never removed: descriptor numbers are reused, and so are their keys.
Entry& entry_for(const Context& context, uint64_t key) {
  namespace hidden = broker::hidden;
  const uint64_t fds = context.process.fd_limit;
  auto* entries = context.hidden<Entry>(hidden::kFileMap + fds * hidden::kFileMapEntryBytes);
  const uint64_t capacity = fds * hidden::kEpollShadowBytesPerFd / sizeof(Entry);
  // Neighbouring descriptors of one set stay on one page.
  const uint64_t start = key + (key >> 32U) * 0x9e37'79b1;
  for (uint64_t step = 0; step < capacity; ++step) {
    Entry& entry = entries[(start + step * 0x1003) & (capacity - 1)];
    if (entry.inverted_key == ~key || entry.inverted_key == 0) return entry;
  }
  __builtin_trap();
}

}  // namespace

void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result) {
  if (call.row->args[3].kind == broker::Kind::EpollEvent && result == 0) {
    const uint64_t key = broker::epoll_key(call.compared[0], call.compared[2]);
    entry_for(context, key) = {~key, call.cookie};
  }
  for (const broker::Output& output : call.outputs) {
    if (output.kind != broker::Kind::EpollEvents) continue;
    auto* events = reinterpret_cast<epoll_event*>(output.data);
    for (size_t at = 0; at < output.filled / sizeof(epoll_event); ++at) {
      const uint64_t key = events[at].data.u64;
      if (!broker::is_plain_cookie(key)) events[at].data.u64 = entry_for(context, key).cookie;
    }
  }
}

}  // namespace tandem::ipmon
