#include "ipmon/base/epoll_shadow.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "broker/questions.h"
#include "broker/results.h"

namespace tandem::ipmon {
namespace {

namespace hidden = broker::hidden;

// What is known about a descriptor's number. Zeroed, it is one that the process has inherited.
struct Number {
  uint32_t copying_calls;  // One more than the process's count at the latest close.
  uint16_t closes : 14;
  bool has_plain_cookie : 1;  // In some set, since the latest close.
  bool is_closing : 1;        // A close has begun, and nothing has been registered here since.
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
      : process_(context.process),
        fds_(context.process.fd_limit),
        numbers_(context.hidden<Number>(hidden::kFileMap + fds_ * hidden::kFileMapEntryBytes)),
        entries_(reinterpret_cast<Entry*>(numbers_ + fds_)) {}

  void begin_close(uint32_t fd) { number(fd).is_closing = true; }

  // Before a close has returned, another task may have got the number and registered it.
  void end_close(uint32_t fd, bool has_succeeded) {
    if (fd >= fds_) return;
    Number& closed = numbers_[fd];
    if (closed.registrations != 0 && may_have_copy(closed)) {
      ++closed.generation;
      if (closed.registrations == UINT8_MAX) process_.has_unusual_epoll_set = true;
    }
    if (!closed.is_closing || !has_succeeded) {
      closed.copying_calls = 0;
      return;
    }
    closed.copying_calls = process_.copying_calls + 1;
    closed.registrations = 0;
    closed.has_plain_cookie = closed.is_closing = false;
    ++closed.closes;
  }

  void note_plain_cookie(uint64_t fd) { number(fd).has_plain_cookie = true; }

  [[nodiscard]] bool will_know_closed(uint64_t fd) const {
    const Number& open = number(fd);
    return fd < fds_ && !may_have_copy(open) && (open.registrations == 0 || !open.has_plain_cookie);
  }

  // A close that leaves the key as it is has ended the registration.
  bool is_closed(uint64_t key) {
    const Entry* entry = search(key, [](Entry&) {});
    return entry != nullptr && entry->inverted_key != 0 && entry->closes != closes_of(key) &&
           key == key_for(key >> 32U & (fds_ - 1), static_cast<uint32_t>(key));
  }

  void count_registration(uint64_t set, uint64_t fd, int change) {
    const uint8_t of_set = std::exchange(number(set).registrations, UINT8_MAX);
    const bool is_nested =
        (of_set != 0 && of_set != UINT8_MAX) || number(fd).registrations == UINT8_MAX;
    if (is_nested) process_.has_unusual_epoll_set = true;
    number(fd).is_closing = false;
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
  [[nodiscard]] bool may_have_copy(const Number& number) const {
    return number.copying_calls != process_.copying_calls + 1;
  }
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

  broker::ProcessState& process_;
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

// A vfork child closes descriptors of its own, but shares this memory with its parent.
std::optional<uint32_t> closed_number(const Context& context, const broker::Capture& call) {
  if (call.row->effect == broker::Effect::None || context.task.has_own_files) return std::nullopt;
  if (call.row->effect == broker::Effect::Closes) return call.compared[0];
  if (call.row->effect == broker::Effect::Replaces && call.compared[0] != call.compared[1])
    return call.compared[1];
  return std::nullopt;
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
  if (!sets_cookie(*call.row)) return;
  if (broker::is_plain_cookie(call.cookie)) return shadow.note_plain_cookie(fd);
  shadow.remember(key.value_or(shadow.key_for(set, fd)), call.cookie);
}

}  // namespace

void prepare_epoll_shadow(const Context& context, broker::Capture& call) {
  if (const auto fd = closed_number(context, call)) Shadow(context).begin_close(*fd);
  if (!sets_cookie(*call.row) || call.outputs.size() == 0 || broker::is_plain_cookie(call.cookie))
    return;
  const uint64_t key = Shadow(context).key_for(call.compared[0], call.compared[2]);
  __builtin_memcpy(call.outputs[0].data, &key, sizeof key);
}

void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result) {
  const Row& row = *call.row;
  if (const auto fd = closed_number(context, call); fd && !broker::is_restart(result))
    Shadow(context).end_close(*fd, result >= 0);
  if (row.act == Act::EpollControl) return note_control(context, call, result);
  if (result < 0) return;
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

bool can_drop_events_of(const Context& context, uint64_t fd) {
  return Shadow(context).will_know_closed(fd);
}

int64_t drop_events_of_closed(const Context& context, broker::Capture& call, int64_t count) {
  Shadow shadow(context);
  auto* events = reinterpret_cast<epoll_event*>(call.outputs[0].data);
  const auto is_closed = [&shadow](const epoll_event& event) {
    return !broker::is_plain_cookie(event.data.u64) && shadow.is_closed(event.data.u64);
  };
  return std::remove_if(events, events + count, is_closed) - events;
}

}  // namespace tandem::ipmon
