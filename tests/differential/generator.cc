#include "tests/differential/generator.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "broker/call_table.h"
#include "broker/window.h"

namespace tandem::differential {
namespace {

using broker::Arg;
using broker::Kind;
using broker::kNoArg;
using broker::kPageBytes;

template <typename T>
T* pointer(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

class Generator {
 public:
  Generator(const broker::Row& row, const Recipe& recipe, Draft& draft)
      : row_(row),
        hints_(recipe.hints),
        draft_(draft),
        dice_(draft.dice),
        is_unruly_(dice_.percent(50)) {}

  Call run() {
    draft_.arena.clear();
    draft_.arguments = {};
    for (size_t at = 0; at < broker::kMaxArgs; ++at) {
      if (row_.args.at(at).kind <= Kind::Range) set_number(at, select(at, number(at)));
    }
    for (size_t at = 0; at < broker::kMaxArgs; ++at) {
      const Kind kind = row_.args.at(at).kind;
      if (kind <= Kind::Range || kind == Kind::SizeWord) continue;
      text_ = &texts_.at(at);
      draft_.arguments.at(at) = select(at, buffer(row_.args.at(at), hints_.at(at)));
    }
    const std::span shown(texts_.data(), row_.arg_count);
    return {with_junk(draft_.arguments),
            fmt::format("{}({})", name_of(row_), fmt::join(shown, ", "))};
  }

 private:
  bool misbehaves() { return is_unruly_ && dice_.percent(30); }

  [[nodiscard]] uint64_t select(size_t at, uint64_t value) const {
    for (const broker::Selector& selector : row_.selectors) {
      if (selector.arg != at) continue;
      value = selector.mask == UINT32_MAX ? selector.value
                                          : (value & ~uint64_t{selector.mask}) | selector.value;
    }
    return value;
  }

  void set_number(size_t at, uint64_t value) {
    draft_.arguments.at(at) = value;
    const Kind kind = row_.args.at(at).kind;
    const uint64_t page =
        (value - reinterpret_cast<uint64_t>(draft_.scene.pages.data())) / kPageBytes;
    const bool is_own = kind == Kind::Pid || kind == Kind::Address || is_own_number(at);
    texts_.at(at) = page < Scene::kPages ? fmt::format("page {}", page)
                    : is_own && static_cast<int64_t>(value) > 0
                        ? "own"
                        : std::to_string(static_cast<int64_t>(value));
  }

  // The ids of System V objects differ from run to run.
  [[nodiscard]] bool is_own_number(size_t at) const {
    return at == 0 &&
           (row_.call_class == broker::Class::System || row_.act == broker::Act::AttachSegment);
  }

  uint64_t number(size_t at) {
    const Arg& arg = row_.args.at(at);
    const Hint& hint = hints_.at(at);
    if (arg.kind == Kind::None) return 0;
    if (hint.number && !(hint.admits_others && misbehaves())) return hint.number(draft_);
    switch (arg.kind) {
      case Kind::Fd: return descriptor(at);
      case Kind::Pid: return own_pid().number(draft_);
      case Kind::Address: return dice_.percent(80) ? draft_.arena.some_address() : 0;
      case Kind::Range:
        return reinterpret_cast<uint64_t>(
            &draft_.scene.pages[dice_.below(Scene::kPages / 2) * kPageBytes + misbehaves()]);
      default: break;
    }
    if (!hint.number && !misbehaves())
      return arg.format == broker::Format::Decimal ? dice_.pick({0, 1, 2, 8}) : 0;
    if (dice_.percent(50)) return uint64_t{1} << dice_.below(31);
    return arg.kind == Kind::Int ? dice_.pick({0, -1, INT32_MAX, INT32_MIN})
                                 : dice_.pick({0, -1, INT64_MAX, int64_t{1} << 32});
  }

  uint64_t descriptor(size_t at) {
    const bool is_folder = row_.args.at(at + 1).role == broker::Role::Path;
    if (is_folder && !misbehaves()) return dice_.pick({AT_FDCWD, AT_FDCWD, kFolder});
    return misbehaves() ? dice_.pick({-1, AT_FDCWD, 9999})
                        : kFile + dice_.below(kClosed + 1 - kFile);
  }

  broker::Arguments with_junk(broker::Arguments registers) {
    uint64_t leftover = 0;
    junk(sizeof leftover).copy(reinterpret_cast<char*>(&leftover), sizeof leftover);
    for (size_t at = 0; at < broker::kMaxArgs; ++at) {
      const Kind kind = row_.args.at(at).kind;
      const bool is_narrow = kind == Kind::Int || kind == Kind::Fd || kind == Kind::Pid;
      const bool is_ignored = kind == Kind::None && hints_.at(at).admits_junk;
      if ((!is_ignored && !is_narrow) || !misbehaves()) continue;
      registers.at(at) =
          is_narrow ? leftover << 32U | static_cast<uint32_t>(registers.at(at)) : leftover;
      texts_.at(std::min<size_t>(at, std::max(row_.arg_count, uint8_t{1}) - 1)) +=
          fmt::format(" junk {}", at + 1);
    }
    return registers;
  }

  // IP-MON can lay only one buffer of a call against its own unmapped page.
  uint64_t put(std::string_view content, Tidy tidy = {}, bool must_end_at_edge = false) {
    const bool is_output = content.find_first_not_of(kBlank) == std::string_view::npos;
    auto place = must_end_at_edge || dice_.percent(25) ? Place::AtEdge : Place::Ample;
    if (misbehaves() && !std::exchange(has_bad_buffer_, true)) {
      place = dice_.pick(
          std::array{Place::Cut, Place::Cut, Place::Null, Place::Unmapped,
                     is_output && !must_end_at_edge ? Place::ReadOnly : Place::Unmapped});
    }
    if (place == Place::Cut && content.empty()) place = Place::AtEdge;
    const size_t present = place == Place::Cut ? dice_.below(content.size()) : content.size();
    *text_ += fmt::format("<{} {}>", kPlaceNames.at(static_cast<size_t>(place)), present);
    return draft_.arena.put(content, place, present, std::move(tidy));
  }

  size_t some_size() { return dice_.pick({0, 1, 3, 8, 8, 16, 64, 200, 512, 4096, 9000}); }

  std::string letters(size_t size) {
    std::string text(size, 0);
    const uint64_t first = dice_.below(26);
    for (size_t at = 0; at < size; ++at) text[at] = static_cast<char>('a' + (first + at) % 26);
    return text;
  }

  // Zeros or small numbers, with junk where the row says that the kernel reads nothing.
  std::string plain_structure(const Arg& arg) {
    std::string bytes(arg.unit, 0);
    for (size_t at = 0; at < bytes.size(); at += sizeof(int)) {
      if ((uint64_t{arg.junk_words} >> std::min<size_t>(at / sizeof(int), 63) & 1U) != 0) {
        bytes.replace(at, sizeof(int), junk(sizeof(int)));
      } else if (dice_.percent(30)) {
        bytes[at] = static_cast<char>(dice_.below(3));
      }
    }
    return bytes;
  }

  uint64_t buffer(const Arg& arg, const Hint& hint) {
    switch (arg.kind) {
      case Kind::Word: return put(bytes_of(static_cast<uint32_t>(dice_.below(2))));
      case Kind::String: return string(hint);
      case Kind::StringList:
        return put(bytes_of(std::array<uint64_t, 2>{put(bytes_of("word")), 0}));
      case Kind::InVector:
      case Kind::OutVector: return vector(arg);
      case Kind::InMessage:
      case Kind::OutMessage: return messages(arg);
      case Kind::OutSized: return sized_output(arg, hint);
      case Kind::WaitMaskPair:
        return put(
            bytes_of(std::array<uint64_t, 2>{put(hint.content(draft_)), misbehaves() ? 4U : 8U}));
      case Kind::InList:
      case Kind::OutList: return list(arg, hint);
      default: return structure(arg, hint);
    }
  }

  uint64_t string(const Hint& hint) {
    const std::string text = hint.content(draft_);
    if (text.find("tandem") == std::string::npos)
      *text_ += text.substr(0, std::min<size_t>(text.size() - 1, 16));
    return put(text);
  }

  uint64_t structure(const Arg& arg, const Hint& hint) {
    const bool is_output = arg.kind == Kind::Out || arg.kind == Kind::EpollEvents;
    std::string content = hint.content ? hint.content(draft_) : "";
    if (arg.count_arg == kNoArg) {
      if (!hint.content) content = is_output ? std::string(arg.unit, kBlank) : plain_structure(arg);
      return put(content, hint.tidy);
    }
    const size_t head = arg.has_type ? sizeof(long) : 0;
    const size_t unit = std::max<size_t>(arg.unit, 1);
    if (!hints_.at(arg.count_arg).number) {
      const size_t count = hint.content ? (content.size() - head) / unit : some_size() / unit;
      set_number(arg.count_arg, misbehaves() ? dice_.below(count + 1) : count);
    }
    const uint64_t count = draft_.arguments.at(arg.count_arg);
    const uint64_t elements =
        std::min<uint64_t>(count, Arena::kMostBytes * (arg.counts_pages ? kPageBytes : 1));
    const size_t wanted = arg.kind == Kind::FdSet ? broker::align_up(elements, 64) / 8
                          : arg.counts_pages ? broker::align_up(elements, kPageBytes) / kPageBytes
                                             : head + elements * unit;
    const size_t size = std::min(wanted, Arena::kMostBytes);
    if (!hint.content) content = is_output ? std::string(size, kBlank) : letters(size);
    content.resize(size);
    return put(content, hint.tidy, count > elements || wanted > size);
  }

  uint64_t sized_output(const Arg& arg, const Hint& hint) {
    const auto room = static_cast<int32_t>(misbehaves() ? dice_.pick({0, 1, 3, -1, 300})
                                                        : dice_.pick({4, 16, 128}));
    const uint64_t address = put(std::string(std::max(room, 0), kBlank), hint.tidy);
    text_ = &texts_.at(arg.count_arg);
    draft_.arguments.at(arg.count_arg) = put(bytes_of(room));
    return address;
  }

  uint64_t list(const Arg& arg, const Hint& hint) {
    struct Header {
      int32_t count;
      uint64_t elements;
    };
    const bool is_input = arg.kind == Kind::InList;
    const std::string elements = is_input ? hint.content(draft_) : std::string(some_size(), kBlank);
    return put(over_junk<Header>([&](Header& header) {
      const auto count = static_cast<int32_t>(elements.size() / arg.unit);
      std::memcpy(&header.count, &count, is_input ? sizeof(uint16_t) : sizeof count);
      header.elements = put(elements);
    }));
  }

  // Gives the address and the count.
  std::pair<uint64_t, size_t> segments(bool is_input) {
    const size_t count = dice_.pick({0, 1, 2, 2, 3});
    std::string all;
    for (size_t left = count; left > 0; --left) {
      const size_t size = some_size();
      const iovec segment{pointer<void>(put(is_input ? letters(size) : std::string(size, kBlank))),
                          misbehaves() && dice_.percent(10) ? SIZE_MAX : size};
      all += bytes_of(segment);
    }
    const bool is_too_long = misbehaves() && dice_.percent(10);
    return {put(all), is_too_long ? IOV_MAX + 1 : count};
  }

  uint64_t vector(const Arg& arg) {
    const auto [address, count] = segments(arg.kind == Kind::InVector);
    set_number(arg.count_arg, count);
    return address;
  }

  void fill_in(msghdr& message, bool is_input) {
    const auto [address, count] = segments(is_input);
    message.msg_iov = pointer<iovec>(address);
    message.msg_iovlen = count;
    message.msg_name = message.msg_control = nullptr;
    message.msg_controllen = 0;
    if (dice_.percent(40)) {
      const std::string name =
          is_input ? some_sockaddr(draft_) : std::string(dice_.pick({0, 8, 128, 200}), kBlank);
      message.msg_name = pointer<void>(put(name, tidy_sockaddr));
      message.msg_namelen = name.size();
    }
    if (dice_.percent(40)) {
      const std::string control =
          is_input ? some_control_data(draft_) : std::string(dice_.pick({8, 20, 64}), kBlank);
      message.msg_control = pointer<void>(put(control, is_input ? Tidy() : tidy_control_data));
      message.msg_controllen = control.size();
    }
  }

  uint64_t messages(const Arg& arg) {
    const bool is_input = arg.kind == Kind::InMessage;
    if (arg.count_arg == kNoArg)
      return put(over_junk<msghdr>([&](msghdr& each) { fill_in(each, is_input); }));
    const size_t count = dice_.pick({0, 1, 2, 2, 3});
    set_number(arg.count_arg, count);
    std::string all;
    for (size_t left = count; left > 0; --left)
      all += over_junk<mmsghdr>([&](mmsghdr& each) { fill_in(each.msg_hdr, is_input); });
    return put(all);
  }

  const broker::Row& row_;
  const std::array<Hint, broker::kMaxArgs>& hints_;
  Draft& draft_;
  Dice& dice_;
  bool is_unruly_;  // Half of all calls are as valid as their recipe makes them.
  bool has_bad_buffer_ = false;
  std::array<std::string, broker::kMaxArgs> texts_;
  std::string* text_ = nullptr;  // Of the argument in hand.
};

}  // namespace

std::optional<Call> make_up(const broker::Row& row, const Recipe& recipe, Draft& draft) {
  for (int tries = 0; tries < 100; ++tries) {
    Call call = Generator(row, recipe, draft).run();
    if (&broker::find_row(row.number, call.registers) == &row) return call;
  }
  return std::nullopt;
}

}  // namespace tandem::differential
