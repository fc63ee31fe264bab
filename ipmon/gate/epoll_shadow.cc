#include "ipmon/gate/epoll_shadow.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <utility>

#include "broker/questions.h"
#include "broker/results.h"

namespace tandem::ipmon {
namespace {

namespace hidden = broker::hidden;

// What is known about a descriptor's number. Zeroed, it is one that the process has inherited.
struct Number {
  uint32_t copying_calls;  // One more than the process's count at the latest close.
  uint16_t closes;
  uint8_t generation;
  uint8_t registrations;  // Once at its largest, it stays there.
};

struct Entry {
  uint64_t inverted_key;  // So that zeroed memory is empty.
  uint64_t cookie;
  uint64_t closes;  // Of both numbers, as it was registered.
};

// A registration lasts as long as any copy of its descriptors. So an entry stays after a close, and
// gives way only where a new one finds no empty place. If a copy may be left, the number's next
// registration has another key.
class Shadow {
 public:
  explicit Shadow(const Context& context)
      : copying_calls_(context.process.copying_calls),
        fds_(context.process.fd_limit),
        numbers_(context.hidden<Number>(hidden::kFileMap + fds_ * hidden::kFileMapEntryBytes)),
        entries_(reinterpret_cast<Entry*>(numbers_ + fds_)) {}

  void note_close(uint32_t fd) {
    if (fd >= fds_) return;
    Number& closed = numbers_[fd];
    const uint32_t now = copying_calls_ + 1;
    const bool may_have_copy = std::exchange(closed.copying_calls, now) != now;
    if (std::exchange(closed.registrations, 0) != 0 && may_have_copy) ++closed.generation;
    ++closed.closes;
  }

  void count_registration(uint64_t set, uint64_t fd, int change) {
    number(set).registrations = UINT8_MAX;
    if (number(fd).registrations != UINT8_MAX) number(fd).registrations += change;
  }

  [[nodiscard]] uint64_t key_for(uint64_t set, uint64_t fd) const {
    const uint8_t generation = number(set).generation + number(fd).generation;
    return broker::epoll_key(set, fd) | uint64_t{generation} << kGenerationShift;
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
  static constexpr uint64_t kGenerationShift = 55;
  static constexpr uint64_t kEntriesPerFd = 2;
  static constexpr uint64_t kMostSteps = 256;
  static_assert(sizeof(Number) + kEntriesPerFd * sizeof(Entry) == hidden::kEpollShadowBytesPerFd);

  [[nodiscard]] Number& number(uint64_t fd) const { return numbers_[fd & (fds_ - 1)]; }
  [[nodiscard]] uint64_t closes_of(uint64_t key) const {
    return uint64_t{number(key >> 32U).closes} + number(key).closes;
  }

  // Gives the key's entry or an empty one, and shows `pass` the others on the way.
  template <typename Pass>
  Entry* search(uint64_t key, Pass pass) {
    // Neighbouring descriptors of one set and generation stay on one page.
    const uint64_t start = key + ((key >> 32U) + (key >> kGenerationShift << 10U)) * 0x9e37'79b1;
    for (uint64_t step = 0; step < kMostSteps; ++step) {
      Entry& entry = entries_[(start + step * 0x9e37'79b1) & (fds_ * kEntriesPerFd - 1)];
      if (entry.inverted_key == ~key || entry.inverted_key == 0) return &entry;
      pass(entry);
    }
    return nullptr;
  }

  uint32_t copying_calls_;
  uint64_t fds_;
  Number* numbers_;
  Entry* entries_;
};

bool may_copy_descriptors(const broker::Capture& call) {
  const Row& row = *call.row;
  const broker::Arg& message = row.args[1];
  if (message.kind == broker::Kind::InMessage || message.kind == broker::Kind::OutMessage) {
    return message.count_arg != broker::kNoArg || call.compared[1] != broker::kGoodPointer ||
           reinterpret_cast<const msghdr*>(call.staged[1])->msg_controllen != 0;
  }
  return row.is(broker::Trait::CopiesDescriptor) || row.effect == broker::Effect::Replaces ||
         row.act == Act::Clone;
}

void note_control(const Context& context, broker::Capture& call, int64_t result) {
  const std::optional<uint64_t> key = broker::take_epoll_key(call);
  if (result != 0) return;
  const uint64_t set = call.compared[0];
  const uint64_t fd = call.compared[2];
  const uint64_t operation = call.compared[1];
  Shadow shadow(context);
  if (operation != EPOLL_CTL_MOD)
    shadow.count_registration(set, fd, operation == EPOLL_CTL_ADD ? 1 : -1);
  if (sets_cookie(*call.row) && !broker::is_plain_cookie(call.cookie))
    shadow.remember(key.value_or(shadow.key_for(set, fd)), call.cookie);
}

}  // namespace

void choose_epoll_key(const Context& context, broker::Capture& call) {
  if (call.outputs.size() == 0 || broker::is_plain_cookie(call.cookie)) return;
  const uint64_t key = Shadow(context).key_for(call.compared[0], call.compared[2]);
  __builtin_memcpy(call.outputs[0].data, &key, sizeof key);
}

void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result) {
  const Row& row = *call.row;
  if (row.effect == broker::Effect::Closes) return Shadow(context).note_close(call.compared[0]);
  if (row.act == Act::EpollControl) return note_control(context, call, result);
  if (result < 0) return;
  if (row.effect == broker::Effect::Replaces && call.compared[0] != call.compared[1])
    Shadow(context).note_close(call.compared[1]);
  if (may_copy_descriptors(call)) ++context.process.copying_calls;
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
