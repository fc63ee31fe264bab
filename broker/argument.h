// What one argument of a system call is, and the words that rows use to say so.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace tandem::broker {

enum class Kind : uint8_t {
  None,          // Past the last argument, or one that the kernel ignores: zeroed.
  Int,           // 32 bits; the upper half of the register is junk.
  Value,         // 64 bits.
  Fd,            // A descriptor, or AT_FDCWD.
  Pid,           // A process or thread as the program sees it.
  Address,       // A pointer that is a value to the kernel: compared as region and offset.
  Range,         // An Address whose length is another argument.
  Word,          // A futex word, which the kernel must see in place.
  String,        // NUL-terminated, at most `unit` bytes.
  StringList,    // argv or envp.
  In,            // Bytes that the kernel reads,
  Out,           // writes,
  InOut,         // or both.
  InVector,      // struct iovec[count].
  OutVector,     //
  InMessage,     // struct msghdr, or struct mmsghdr[count] if there is a count.
  OutMessage,    //
  InSockaddr,    // Compared by family, without padding.
  OutSized,      // Its capacity and then its length are in the socklen_t at another argument,
  SizeWord,      // which is this.
  PollFds,       // struct pollfd[count].
  FdSet,         // An fd_set of `count` bits.
  EpollEvent,    // Its cookie stays in the replica; the kernel gets a neutral key.
  EpollEvents,   // struct epoll_event[count], whose keys become cookies again.
  WaitMask,      // The sigset_t in force while the call waits.
  WaitMaskPair,  // pselect6's pointer to such a mask and its size.
  InList,        // struct sock_fprog: a count of elements, and a pointer to them.
  OutList,       // struct ifconf: a count of bytes, and a pointer to that much room.
};

// How an argument is printed. It has no bearing on what is compared.
enum class Format : uint8_t { Decimal, Hex, Octal, Signal, OpenFlags, Protection, MapFlags };

// How much of an output the kernel has written.
enum class Fill : uint8_t {
  Whole,        // All of it, on success.
  ByResult,     // As many elements as the call returns.
  AfterType,    // The type of a System V message, and as many bytes as the call returns.
  IfPositive,   // All of it, if the call returns more than zero.
  Interrupted,  // All of it, if a signal cut the call short.
  Always,       // All of it, whatever the call returns. For InOut only.
};

// What an argument means to the call, where its kind does not say that.
enum class Role : uint8_t {
  None,
  Path,             // It names a file.
  Mode,             // The permissions of a new file.
  DescriptorFlags,  // O_CLOEXEC, O_NONBLOCK and the like, for a new descriptor.
  MessageFlags,     // MSG_DONTWAIT and the like.
  WaitOptions,      // WNOHANG and the like.
  CloneFlags,       // They say which of the later arguments count.
  FilterFlags,      // SECCOMP_FILTER_FLAG_TSYNC and the like.
  Target,           // The descriptor whose content changes.
  Offset,           // Where in the target, or else in the only descriptor.
  Source,           // The descriptor from which the call copies or maps.
  SourceOffset,     //
  Amount,           // How many bytes go from the source to the target.
  SpliceFlags,      // SPLICE_F_NONBLOCK and the like.
  Timeout,          // A duration, which tandem must shorten if it makes the call again.
  Peer,             // Room for a socket address.
  Thread,           // The thread that gets a signal.
  Environment,      //
  ClockTuning,      // Its first field says which of the others count.
  Notification,     // It has a thread only if it says that the signal goes to one.
  FileTimes,        // Their seconds count only if their nanoseconds are a number.
  Lock,             // The kernel writes its pid only if it finds a lock in the way.
  OptionValue,      // The two arguments before it say what it is.
  Capabilities,     // Half as large in version 1 of the header before it.
};
inline constexpr size_t kRoleCount = static_cast<size_t>(Role::Capabilities) + 1;

inline constexpr uint8_t kNoArg = 0xff;

// A copy in which one field has another value.
template <typename Whole, typename Field>
constexpr Whole changed(Whole whole, Field Whole::*field,
                        const std::type_identity_t<Field>& value) {
  whole.*field = value;
  return whole;
}

struct Arg {
  Kind kind = Kind::None;
  Format format = Format::Decimal;
  Fill fill = Fill::Whole;
  uint8_t count_arg = kNoArg;  // The argument that counts the elements; without one there is one.
  uint16_t unit = 0;           // Bytes in one element.
  uint16_t address_words = 0;  // Bit n: the 8 bytes at 8n hold a pointer.
  uint32_t junk_words = 0;     // Bit n: the 4 bytes at 4n may be uninitialised. They are zeroed.
  uint8_t name_bytes = 0;      // It starts with a name of this capacity, with junk after the NUL.
  uint8_t answer_end = 0;  // The kernel writes over junk before this offset, and leaves the rest.

  bool is_optional = false;   // If it is null, the kernel does not look at its SizeWord either.
  bool counts_pages = false;  // The count is a length, with one element for each of its pages.
  bool has_type = false;      // A long comes before what is counted.
  Role role = Role::None;
  uint8_t pid_offset = kNoArg;  // The structure holds a pid here.

  [[nodiscard]] constexpr Arg as(Role what) const { return changed(*this, &Arg::role, what); }
  [[nodiscard]] constexpr Arg pid_at(size_t offset) const {
    return changed(*this, &Arg::pid_offset, offset);
  }
  [[nodiscard]] constexpr Arg filled(Fill how) const { return changed(*this, &Arg::fill, how); }
  [[nodiscard]] constexpr Arg named(uint8_t capacity) const {
    return changed(*this, &Arg::name_bytes, capacity);
  }
  [[nodiscard]] constexpr Arg answered_up_to(size_t offset) const {
    return changed(*this, &Arg::answer_end, offset);
  }
  [[nodiscard]] constexpr Arg address_at(size_t offset) const {
    return changed(*this, &Arg::address_words, address_words | 1U << (offset / 8));
  }
  [[nodiscard]] constexpr Arg junk_at(size_t offset, size_t bytes) const {
    Arg arg = *this;
    for (size_t at = offset; at < offset + bytes; at += 4) arg.junk_words |= 1U << (at / 4);
    return arg;
  }
};

// The vocabulary of the table. A parameter named `count` is the position of another argument.
// Any pointer may be null.
namespace args {

constexpr Arg array_of(Kind kind, uint8_t count, uint16_t unit, Fill fill = Fill::Whole) {
  return {.kind = kind, .fill = fill, .count_arg = count, .unit = unit};
}

constexpr Arg unused() { return {}; }
constexpr Arg integer(Format format = Format::Decimal) { return {Kind::Int, format}; }
constexpr Arg flags() { return integer(Format::Hex); }
constexpr Arg mode() { return integer(Format::Octal).as(Role::Mode); }
constexpr Arg value(Format format = Format::Decimal) { return {Kind::Value, format}; }
constexpr Arg size() { return value(); }
constexpr Arg fd() { return {Kind::Fd}; }
constexpr Arg target() { return fd().as(Role::Target); }
constexpr Arg source() { return fd().as(Role::Source); }
constexpr Arg pid() { return {Kind::Pid}; }
constexpr Arg address() { return {Kind::Address, Format::Hex}; }
constexpr Arg range(uint8_t count) { return array_of(Kind::Range, count, 1); }
constexpr Arg futex_word() { return {Kind::Word}; }
constexpr Arg string(uint16_t limit) { return array_of(Kind::String, kNoArg, limit); }
constexpr Arg path() { return string(4096).as(Role::Path); }
constexpr Arg string_list() { return {Kind::StringList}; }

template <typename T>
constexpr Arg in(uint8_t count = kNoArg) {
  return array_of(Kind::In, count, sizeof(T));
}
template <typename T>
constexpr Arg out(uint8_t count = kNoArg) {
  return array_of(Kind::Out, count, sizeof(T), count == kNoArg ? Fill::Whole : Fill::ByResult);
}
template <typename T>
constexpr Arg in_out(uint8_t count = kNoArg) {
  return array_of(Kind::InOut, count, sizeof(T));
}
constexpr Arg in_bytes(uint8_t count) { return in<char>(count); }
constexpr Arg out_bytes(uint8_t count) { return out<char>(count); }

constexpr Arg out_for_each_page(uint8_t length) {
  return changed(array_of(Kind::Out, length, 1), &Arg::counts_pages, true);
}

constexpr Arg in_vector(uint8_t count) { return array_of(Kind::InVector, count, 0); }
constexpr Arg out_vector(uint8_t count) { return array_of(Kind::OutVector, count, 0); }
constexpr Arg in_message(uint8_t count = kNoArg) { return array_of(Kind::InMessage, count, 0); }
constexpr Arg out_message(uint8_t count = kNoArg) { return array_of(Kind::OutMessage, count, 0); }
constexpr Arg in_sockaddr(uint8_t count) { return array_of(Kind::InSockaddr, count, 1); }
constexpr Arg out_sized(uint8_t count) { return array_of(Kind::OutSized, count, 1); }
constexpr Arg out_sockaddr(uint8_t count) { return out_sized(count).as(Role::Peer); }
constexpr Arg optional_sockaddr(uint8_t count) {
  return changed(out_sockaddr(count), &Arg::is_optional, true);
}
constexpr Arg size_word() { return {Kind::SizeWord}; }
constexpr Arg poll_fds(uint8_t count) { return array_of(Kind::PollFds, count, 8); }
constexpr Arg fd_bits(uint8_t count) { return array_of(Kind::FdSet, count, 0); }
constexpr Arg epoll_entry() { return array_of(Kind::EpollEvent, kNoArg, 12); }
constexpr Arg epoll_entries(uint8_t count) {
  return array_of(Kind::EpollEvents, count, 12, Fill::ByResult);
}
constexpr Arg wait_mask() { return array_of(Kind::WaitMask, kNoArg, 8); }
constexpr Arg wait_mask_pair() { return {Kind::WaitMaskPair}; }
constexpr Arg filter_program() { return array_of(Kind::InList, kNoArg, 8); }
constexpr Arg interface_list() { return array_of(Kind::OutList, kNoArg, 1); }
constexpr Arg typed(Arg bytes) {
  return changed(bytes.filled(Fill::AfterType), &Arg::has_type, true);
}

}  // namespace args
}  // namespace tandem::broker
