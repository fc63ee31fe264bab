// Questions about a call that follow from its row, and that several parts of tandem ask.
#pragma once

#include <linux/sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "broker/row.h"

namespace tandem::broker {

// It tells the caller about the time or the process, and changes nothing.
constexpr bool only_asks(const Row& row) {
  return row.call_class == Class::Time || row.call_class == Class::Info ||
         row.call_class == Class::Random;
}

// The same, or about a file.
constexpr bool only_looks(const Row& row) {
  return only_asks(row) || (row.call_class == Class::Lookup && !row.is(Trait::MovesOffset));
}

constexpr bool maps_segments(const Row& row) {
  return row.act == Act::AttachSegment || row.act == Act::DetachSegment;
}

// It needs nothing outside the address space but a file to map.
constexpr bool concerns_memory(const Row& row) {
  return (row.call_class == Class::Memory && !maps_segments(row)) ||
         row.args[0].kind == Kind::Range;
}

// It is about memory, but not about code, a file, or memory that processes share.
constexpr bool concerns_plain_memory(const Row& row, const Arguments& arguments) {
  const bool is_code = (arguments[2] & PROT_EXEC) != 0;
  if (row.act == Act::Protect) return !is_code;
  if (row.act != Act::Map) return concerns_memory(row);
  return !is_code && (arguments[3] & (MAP_TYPE | MAP_ANONYMOUS)) == (MAP_PRIVATE | MAP_ANONYMOUS);
}

// It opens a file, and no structure hides how.
constexpr bool opens_plainly(const Row& row) {
  return row.act == Act::OpenFile && (row.has(Role::DescriptorFlags) || row.has(Role::Mode));
}

// Its second argument is a batch, and its result counts messages.
constexpr bool counts_messages(const Row& row) {
  return row.args[1].kind == Kind::InMessage && row.args[1].count_arg != kNoArg;
}

// It writes the bytes of its second argument, and its result counts those.
constexpr bool holds_its_bytes(const Row& row) {
  return row.call_class == Class::Write && row.has(Role::Target) && !row.has(Role::Source) &&
         !counts_messages(row);
}

// The same, and two such calls in a row do what one with the bytes of both would.
constexpr bool streams_its_bytes(const Row& row) {
  return holds_its_bytes(row) && !row.has(Role::Offset) && row.carried != Carried::No;
}

constexpr bool binds_socket(const Row& row) {
  return row.args[1].kind == Kind::InSockaddr && row.carried != Carried::Connect;
}

// It sends nothing, and gives no open descriptor another meaning. So even in lockstep it need not
// wait for deferred output.
constexpr bool may_overtake_output(const Row& row) {
  return row.call_class == Class::Open || row.act == Act::Map;
}

constexpr bool waits_for_epoll(const Row& row) { return row.args[1].kind == Kind::EpollEvents; }

constexpr bool sets_cookie(const Row& row) { return row.args[3].kind == Kind::EpollEvent; }

// Its first argument counts bits, of which the kernel reads no more than the descriptor table has.
constexpr bool takes_fd_sets(const Row& row) { return row.args[1].kind == Kind::FdSet; }

constexpr bool ends_task(const Row& row) {
  return row.act == Act::ExitThread || row.act == Act::ExitProcess;
}

// 0 if it sends none.
constexpr int signal_sent(const Row& row, const Arguments& arguments) {
  for (size_t at = 0; row.act == Act::SendSignal && at < arguments.size(); ++at) {
    if (row.args[at].format == Format::Signal) return static_cast<int>(arguments[at]);
  }
  return 0;
}

constexpr bool sets_thread_word(const Row& row) {
  return row.act == Act::SetTidAddress || row.act == Act::SetRobustList;
}

// A pid is among its arguments, in one of its structures, or its result.
constexpr bool names_pids(const Row& row) {
  return row.is(Trait::ReturnsPid) || std::ranges::any_of(row.args, [](const Arg& arg) {
           return arg.kind == Kind::Pid || arg.pid_offset != kNoArg;
         });
}

// What a call of Act::Clone asks for. `structure` has the bytes of its first argument, if any.
inline clone_args clone_request(const Row& row, const Arguments& arguments,
                                std::span<const std::byte> structure) {
  clone_args request{};
  if (row.is(Trait::BorrowsMemory)) request.flags = CLONE_VM | CLONE_VFORK;
  if (!structure.empty())
    std::memcpy(&request, structure.data(), std::min(structure.size(), sizeof request));
  if (!row.has(Role::CloneFlags)) return request;
  request.flags = static_cast<uint32_t>(arguments[0]) & ~uint64_t{CSIGNAL};
  request.stack = arguments[1];
  request.parent_tid = request.pidfd = arguments[2];
  request.child_tid = arguments[3];
  request.tls = arguments[4];
  return request;
}

}  // namespace tandem::broker
