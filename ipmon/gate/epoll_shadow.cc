#include "ipmon/gate/epoll_shadow.h"

#include <sys/epoll.h>

namespace tandem::ipmon {
namespace {

namespace hidden = broker::hidden;

struct Entry {
  uint64_t inverted_key;  // So that zeroed memory is empty.
  uint64_t cookie;
  uint64_t closes;  // Of both numbers, as it was registered.
};

// A registration lasts as long as any copy of its descriptors, which nobody can tell. So an entry
// stays after a close, and gives way only where a new one finds no empty place.
class Shadow {
 public:
  explicit Shadow(const Context& context)
      : fds_(context.process.fd_limit),
        closes_(context.hidden<uint32_t>(hidden::kFileMap + fds_ * hidden::kFileMapEntryBytes)),
        entries_(reinterpret_cast<Entry*>(closes_ + fds_)) {}

  void note_close(uint32_t fd) {
    if (fd < fds_) ++closes_[fd];
  }

  void remember(uint64_t key, uint64_t cookie) {
    Entry* stale = nullptr;
    Entry* place = search(key, [&](Entry& other) {
      if (stale == nullptr && other.closes != closes_of(~other.inverted_key)) stale = &other;
    });
    if (place == nullptr) place = stale;
    if (place == nullptr) __builtin_trap();
    *place = {~key, cookie, closes_of(key)};
  }

  uint64_t cookie_for(uint64_t key) {
    const Entry* entry = search(key, [](Entry&) {});
    return entry == nullptr ? 0 : entry->cookie;
  }

 private:
  static constexpr uint64_t kEntriesPerFd = 2;
  static constexpr uint64_t kMostSteps = 256;
  static_assert(sizeof(uint32_t) + kEntriesPerFd * sizeof(Entry) == hidden::kEpollShadowBytesPerFd);

  [[nodiscard]] uint64_t closes_of(uint64_t key) const {
    return uint64_t{closes_[key >> 32U & (fds_ - 1)]} + closes_[key & (fds_ - 1)];
  }

  // Gives the key's entry or an empty one, and shows `pass` the others on the way.
  template <typename Pass>
  Entry* search(uint64_t key, Pass pass) {
    // Neighbouring descriptors of one set stay on one page.
    const uint64_t start = key + (key >> 32U) * 0x9e37'79b1;
    for (uint64_t step = 0; step < kMostSteps; ++step) {
      Entry& entry = entries_[(start + step * 0x9e37'79b1) & (fds_ * kEntriesPerFd - 1)];
      if (entry.inverted_key == ~key || entry.inverted_key == 0) return &entry;
      pass(entry);
    }
    return nullptr;
  }

  uint64_t fds_;
  uint32_t* closes_;
  Entry* entries_;
};

}  // namespace

void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result) {
  if (call.row->effect == broker::Effect::Closes) Shadow(context).note_close(call.compared[0]);
  if (call.row->effect == broker::Effect::Replaces && result >= 0 &&
      call.compared[0] != call.compared[1])
    Shadow(context).note_close(call.compared[1]);
  if (call.row->args[3].kind == broker::Kind::EpollEvent && result == 0 &&
      !broker::is_plain_cookie(call.cookie))
    Shadow(context).remember(broker::epoll_key(call.compared[0], call.compared[2]), call.cookie);
  for (const broker::Output& output : call.outputs) {
    if (output.kind != broker::Kind::EpollEvents) continue;
    auto* events = reinterpret_cast<epoll_event*>(output.data);
    for (size_t at = 0; at < output.filled / sizeof(epoll_event); ++at) {
      const uint64_t key = events[at].data.u64;
      if (!broker::is_plain_cookie(key)) events[at].data.u64 = Shadow(context).cookie_for(key);
    }
  }
}

}  // namespace tandem::ipmon
