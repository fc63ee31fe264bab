// Scalars, structures and strings. Vectors and messages are in capture_vectors.cc.
#include "broker/capture.h"

#include <linux/capability.h>
#include <linux/sched.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "broker/capturer.h"
#include "broker/heap_aliases.h"
#include "broker/hidden_layout.h"

namespace tandem::broker {
namespace {

// Just past what execve takes, so that the kernel still answers E2BIG.
constexpr size_t kMaxListString = 32 * kPageBytes + 1;
constexpr size_t kMaxListBytes = 7U << 20U;

// Version 1 of capget and capset has one set of 32-bit masks, and later ones have two.
bool has_narrow_capabilities(const Capture& capture) {
  const Input* header = capture.input_of(0);
  return header != nullptr && !header->faulted &&
         *reinterpret_cast<const uint32_t*>(header->data) == _LINUX_CAPABILITY_VERSION_1;
}

// glibc's clone() passes on whatever its registers held for the arguments that the flags omit.
Arguments without_unused_clone_arguments(Arguments arguments) {
  const uint64_t flags = arguments[0];
  if ((flags & (CLONE_PARENT_SETTID | CLONE_PIDFD)) == 0) arguments[2] = 0;
  if ((flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) == 0) arguments[3] = 0;
  if ((flags & CLONE_SETTLS) == 0) arguments[4] = 0;
  return arguments;
}

}  // namespace

size_t capture_call(Capture& capture, const Row& row, const Arguments& arguments,
                    ProgramMemory& memory, Window window, std::span<std::byte> scratch) {
  Capturer capturer(capture, memory, window, scratch);
  if (row.has(Role::CloneFlags))
    return capturer.walk(row, without_unused_clone_arguments(arguments));
  return capturer.walk(row, arguments);
}

size_t Capturer::walk(const Row& row, const Arguments& arguments) {
  capture_.row = &row;
  capture_.names_monitor = capture_.has_wait_mask = capture_.reads_mapped_file = false;
  capture_.segments = {};
  capture_.inputs.clear();
  capture_.outputs.clear();
  arguments_ = &arguments;

  // Scalars first, because they give the lengths of the rest.
  uint32_t pointers = 0;
#pragma GCC unroll 6
  for (size_t position = 0; position < kMaxArgs; ++position) {
    const Arg& arg = row.args[position];
    const uint64_t value = arguments[position];
    uint64_t number = 0;
    if (arg.kind > Kind::Pid) {
      if (arg.kind != Kind::SizeWord) pointers |= 1U << position;
    } else if (arg.kind != Kind::None) {
      number = arg.kind == Kind::Value ? value : int64_t{static_cast<int32_t>(value)};
    }
    capture_.compared[position] = capture_.staged[position] = number;
  }
  if (row.runs == Runs::Never || row.is(Trait::WantsZeros)) [[unlikely]]
    stage_unused(row);
  for (; pointers != 0 && scratch_.needed() == 0; pointers &= pointers - 1) {
    position_ = __builtin_ctz(pointers);
    const Arg& arg = row.args[position_];
    const uint64_t address = arguments[position_];
    if (arg.kind <= Kind::Word) {
      bare_address(arg, address);
      continue;
    }
    // Without a mask the kernel ignores its size, and Go leaves that register as it was.
    if (address == 0 && arg.kind == Kind::WaitMask && row.call_class == Class::Poll)
      capture_.compared[position_ + 1] = capture_.staged[position_ + 1] = 0;
    if (address == 0 && arg.kind != Kind::OutSized) continue;
    const std::byte* copy = pointer(arg, address);
    capture_.staged[position_] = address_of(copy);
    if (address != 0)
      capture_.compared[position_] = copy == scratch_.hole() ? kBadPointer : kGoodPointer;
  }
  return scratch_.needed();
}

// ghumvee finds the row again from the staged arguments. A refusal need not describe the one that
// picks it, and a zero in its place would pick another operation.
[[gnu::cold, gnu::noinline]] void Capturer::stage_unused(const Row& row) {
  for (const size_t position : row.positions_of(Kind::None)) {
    const uint64_t value = (*arguments_)[position];
    // Where the kernel wants zeros, it learns no more than whether it has got them.
    capture_.staged[position] = row.runs == Runs::Never ? static_cast<uint32_t>(value) : value != 0;
  }
}

void Capturer::bare_address(const Arg& arg, uint64_t address) {
  const uint64_t size = arg.kind == Kind::Range ? (*arguments_)[arg.count_arg] : sizeof(uint32_t);
  capture_.staged[position_] = address;
  capture_.compared[position_] = portable({address, size});
  // Like any buffer's, a futex word's address is not compared: heaps may be laid out differently.
  if (arg.kind == Kind::Word)
    capture_.compared[position_] = address == 0 ? kNullPointer : kGoodPointer;
}

uint64_t Capturer::portable(Span span) {
  if (belongs_to_monitor(window_, span)) capture_.names_monitor = true;
  return to_portable(window_, memory_, span.start);
}

uint64_t Capturer::count(const Arg& arg) const {
  if (arg.count_arg == kNoArg) return 1;
  const uint64_t count = capture_.compared[arg.count_arg];
  return arg.counts_pages ? count / kPageBytes + (count % kPageBytes != 0 ? 1 : 0) : count;
}

std::byte* Capturer::pointer(const Arg& arg, uint64_t address) {
  switch (arg.kind) {
    case Kind::String: return string(address, arg.unit);
    case Kind::StringList: return string_list(address);
    case Kind::OutSized: return sized_output(arg, address);
    case Kind::WaitMaskPair: return wait_mask_pair(address);
    case Kind::InList:
    case Kind::OutList: return list(arg, address);
    case Kind::InVector:
    case Kind::OutVector: return vector(arg, address);
    case Kind::InMessage:
    case Kind::OutMessage: return messages(arg, address);
    default: return structure(arg, address);
  }
}

std::byte* Capturer::structure(const Arg& arg, uint64_t address) {
  const uint64_t elements = count(arg);
  if (static_cast<int64_t>(elements) < 0) return scratch_.hole();  // The kernel refuses it.
  const uint64_t capped = std::min(elements, kMaxTransfer);
  uint64_t size = arg.kind == Kind::FdSet ? align_up(capped, 64) / 8
                                          : std::min(capped * arg.unit, kMaxTransfer);
  if (arg.has_type) size += sizeof(long);
  if (arg.role == Role::Capabilities && has_narrow_capabilities(capture_)) size /= 2;
  if (size == kMaxTransfer && arg.unit == 1 && !arg.counts_pages)
    capture_.staged[arg.count_arg] = size;

  const auto describe = [&arg](Output& output) {
    output.unit = arg.unit;
    output.address_words = arg.address_words;
    output.fill = arg.fill;
    output.kind = arg.kind;
    return output.data;
  };
  if (arg.kind == Kind::Out || arg.kind == Kind::EpollEvents) {
    const bool zeroed = arg.kind == Kind::Out && !kernel_fills_all_it_counts();
    return describe(make_room(address, size, zeroed));
  }

  const Bytes copy = copy_in(address, size, Part::Bytes);
  if (scratch_.needed() != 0) return nullptr;
  canonicalise(arg, elements, copy);
  if (arg.role == Role::OptionValue)
    canonicalise_option(capture_.compared[1], capture_.compared[2], copy);
  if (arg.kind == Kind::WaitMask) capture_.has_wait_mask = true;
  if (arg.kind == Kind::EpollEvent && copy.size() == size)
    return with_key_for_cookie(copy, address);
  if (arg.address_words != 0) {
    // The kernel needs the real pointers, and the comparison the portable ones.
    auto* words = scratch_.take_array<uint64_t>(copy.size() / 8 + 1);
    if (words == nullptr) return nullptr;
    std::memcpy(words, copy.data(), copy.size());
    for (size_t word = 0; word < std::min<size_t>(copy.size() / 8, 16); ++word) {
      if ((arg.address_words >> word & 1U) != 0) words[word] = portable({words[word], 1});
    }
    (capture_.inputs.end() - 1)->data = reinterpret_cast<std::byte*>(words);
  }
  if (arg.kind == Kind::InOut || arg.kind == Kind::PollFds || arg.kind == Kind::FdSet) {
    describe(add_output(copy.data(), copy.size(), address));
  }
  return copy.data();
}

std::byte* Capturer::with_key_for_cookie(Bytes event, uint64_t address) {
  constexpr size_t kCookie = sizeof(uint32_t);
  std::memcpy(&capture_.cookie, &event[kCookie], sizeof capture_.cookie);
  const uint64_t key = epoll_key(capture_.compared[0], capture_.compared[2]);
  if (!is_plain_cookie(capture_.cookie)) std::memcpy(&event[kCookie], &key, sizeof key);
  std::byte* staged = scratch_.take(event.size());
  if (staged == nullptr) return nullptr;
  std::memcpy(staged, event.data(), event.size());
  add_output(staged + kCookie, sizeof key, address + kCookie).kind = Kind::EpollEvent;
  return staged;
}

std::byte* Capturer::sized_output(const Arg& arg, uint64_t address) {
  const bool is_sockaddr = arg.role == Role::Peer;
  const uint64_t word_address = (*arguments_)[arg.count_arg];
  if (address == 0 && arg.is_optional) return nullptr;

  int32_t* word = nullptr;
  if (word_address != 0) {
    const uint8_t own_position = std::exchange(position_, arg.count_arg);
    const Bytes copy = copy_in(word_address, sizeof *word, Part::Bytes);
    position_ = own_position;
    const bool is_whole = copy.size() == sizeof *word;
    capture_.staged[arg.count_arg] = address_of(copy.data());
    capture_.compared[arg.count_arg] = is_whole ? kGoodPointer : kBadPointer;
    if (is_whole) word = reinterpret_cast<int32_t*>(copy.data());
  }
  if (word == nullptr) return scratch_.hole();

  if (is_sockaddr) *word = std::min<int32_t>(*word, sizeof(sockaddr_storage));
  // Some options say in the word how much room they need, and fail.
  add_output(word, sizeof *word, word_address).fill = is_sockaddr ? Fill::Whole : Fill::Always;
  if (address == 0) return nullptr;
  Output& output = make_room(address, std::max(*word, 0), true);
  output.length = reinterpret_cast<uint32_t*>(word);
  return output.data;
}

// Reads in steps, since most strings are short and the next page may be missing.
size_t Capturer::read_string(uint64_t address, Bytes room, bool& ended) {
  size_t size = 0;
  ended = false;
  for (size_t step = 128; size < room.size(); step *= 2) {
    const size_t to_page_end = kPageBytes - (address + size) % kPageBytes;
    const size_t wanted = std::min({step, to_page_end, room.size() - size});
    const size_t got = memory_.read(address + size, room.data() + size, wanted);
    for (const size_t end = size + got; size < end;) {
      if (room[size++] != std::byte{0}) continue;
      ended = true;
      return size;
    }
    if (got < wanted) break;
    step = std::min(step, kPageBytes);
  }
  return size;
}

std::byte* Capturer::string(uint64_t address, size_t limit) {
  std::byte* room = scratch_.take(limit + 1);
  if (room == nullptr) return nullptr;
  bool ended = false;
  const size_t size = read_string(address, {room, limit}, ended);
  room[size] = std::byte{0};
  return add_input(room, size, !ended && size < limit, Part::Bytes).data();
}

std::byte* Capturer::string_list(uint64_t address) {
  const Bytes room = scratch_.rest();
  size_t size = 0;
  size_t strings = 0;
  for (; size < kMaxListBytes; ++strings) {
    if (room.size() - size < kMaxListString) {
      scratch_.lack(kMaxListBytes);
      return nullptr;
    }
    uint64_t element = 0;
    if (memory_.read(address + strings * 8, &element, 8) != 8) return scratch_.hole();
    if (element == 0) break;
    bool ended = false;
    const size_t got = read_string(element, room.subspan(size, kMaxListString), ended);
    if (!ended && got < kMaxListString) return scratch_.hole();
    size += got;
    room[size - 1] = std::byte{0};
  }
  scratch_.keep(size);
  add_input(room.data(), size, false, Part::Bytes);

  auto* list = scratch_.take_array<std::byte*>(strings + 1);
  if (list == nullptr) return nullptr;
  std::byte* next = room.data();
  for (size_t index = 0; index < strings; ++index) {
    list[index] = next;
    while (*next++ != std::byte{0}) {
    }
  }
  list[strings] = nullptr;
  return reinterpret_cast<std::byte*>(list);
}

std::byte* Capturer::wait_mask_pair(uint64_t address) {
  auto* pair = scratch_.take_array<Span>(1);
  if (pair == nullptr) return nullptr;
  if (memory_.read(address, pair, sizeof *pair) != sizeof *pair) return scratch_.hole();
  if (pair->start != 0) {
    add_capacity(pair->size);
    pair->start = address_of(copy_in(pair->start, sizeof(uint64_t), Part::Bytes).data());
    capture_.has_wait_mask = true;
  }
  return reinterpret_cast<std::byte*>(pair);
}

Capturer::Bytes Capturer::copy_in(uint64_t address, uint64_t size, Part part) {
  std::byte* room = scratch_.take(size);
  if (room == nullptr) return {};
  const size_t got = read_input(address, room, size);
  return add_input(room, got, got < size, part);
}

Capturer::Bytes Capturer::add_input(std::byte* data, size_t size, bool faulted, Part part) {
  const Bytes copy = faulted ? against_hole(data, size) : Bytes{data, size};
  capture_.inputs.push({copy.data(), static_cast<uint32_t>(copy.size()), position_, part, faulted});
  return copy;
}

// The part of a buffer that exists is laid just before the unmapped page, so the kernel faults
// where it would have in the program. Only one buffer of a call can lie there, and a second one
// faults at its first byte.
Capturer::Bytes Capturer::against_hole(const std::byte* data, size_t size) {
  if (size > scratch_.rest().size()) scratch_.lack(size);
  std::byte* room = size == 0 ? nullptr : scratch_.take_last(size);
  if (room == nullptr) return {scratch_.hole(), 0};
  if (data != nullptr) std::memcpy(room, data, size);
  return {room, size};
}

Output& Capturer::make_room(uint64_t address, uint64_t size, bool zeroed) {
  const size_t writable = memory_.writable(address, size);
  Bytes room;
  if (writable < size) {
    room = against_hole(nullptr, writable);
  } else if (std::byte* data = scratch_.take(size)) {
    room = {data, size};
  }
  // What the kernel leaves unwritten must not show the program an earlier call's staging.
  if (zeroed && !room.empty()) std::memset(room.data(), 0, room.size());
  return add_output(room.data(), room.size(), address);
}

Output& Capturer::add_output(void* data, uint64_t size, uint64_t address) {
  return capture_.outputs.push({.data = static_cast<std::byte*>(data),
                                .capacity = size,
                                .filled = 0,
                                .address = address,
                                .scatter = nullptr,
                                .length = nullptr,
                                .unit = 1,
                                .address_words = 0,
                                .least_result = least_result_,
                                .fill = Fill::Whole,
                                .kind = Kind::Out,
                                .arg = position_});
}

void Capturer::add_capacity(uint64_t size) {
  auto* copy = scratch_.take_array<uint64_t>(1);
  if (copy == nullptr) return;
  *copy = size;
  add_input(reinterpret_cast<std::byte*>(copy), sizeof size, false, Part::Capacity);
}

// With MSG_TRUNC a stream socket counts bytes that it throws away.
bool Capturer::kernel_fills_all_it_counts() const {
  const Row& row = *capture_.row;
  return (row.call_class == Class::Read || row.call_class == Class::Random) &&
         (row.word(Role::MessageFlags, capture_.compared) & MSG_TRUNC) == 0;
}

}  // namespace tandem::broker
