#include "ghumvee/features/replay/earlier_forms.h"

#include <algorithm>

#include "broker/capturer.h"
#include "broker/codec.h"

namespace tandem::replay {
namespace {

using broker::Role;
using recording::Bytes;

// The piece points into a payload that its caller owns.
std::span<std::byte> editable(const broker::Piece& piece) {
  return {reinterpret_cast<std::byte*>(const_cast<char*>(piece.bytes.data())), piece.bytes.size()};
}

// Release 0.1.0 recorded some bytes that the kernel ignores.
Bytes without_junk(const broker::Row& row, Bytes recorded) {
  const broker::EnteredCall call = broker::parse_enter(row, recorded);
  for (const Role role :
       {Role::ClockTuning, Role::OptionValue, Role::Notification, Role::FileTimes}) {
    if (!row.has(role)) continue;
    const size_t position = row.position_of(role);
    for (const broker::Piece& piece : call.arguments.at(position).pieces) {
      broker::canonicalise(row.args.at(position), 1, editable(piece));
      if (role == Role::OptionValue)
        broker::canonicalise_option(call.arguments[1].word.value_or(0),
                                    call.arguments[2].word.value_or(0), editable(piece));
    }
  }
  return recorded;
}

// It left out the pid of capset, and the length of a socket address that is null.
Bytes with_less_detail(const broker::Row& row, Bytes payload) {
  const broker::EnteredCall call = broker::parse_enter(row, payload);
  if (row.has(Role::Capabilities) && row.runs == broker::Runs::Everywhere) {
    for (const broker::Piece& header : call.arguments[0].pieces) {
      const size_t pid = std::min<size_t>(row.args[0].pid_offset, header.bytes.size());
      std::ranges::fill(editable(header).subspan(pid), std::byte{0});
    }
  }
  if (row.has(Role::Peer) && call.arguments.at(row.position_of(Role::Peer)).word == 0) {
    // The length is the last argument, and the only input.
    payload.resize((row.arg_count - 1) * sizeof(uint64_t));
    payload.resize(row.arg_count * sizeof(uint64_t));
  }
  return payload;
}

}  // namespace

bool is_as_recorded(const Bytes& payload, const recording::Record& enter) {
  return std::ranges::equal(payload, enter.payload) ||
         with_less_detail(*enter.row, payload) ==
             without_junk(*enter.row, {enter.payload.begin(), enter.payload.end()});
}

}  // namespace tandem::replay
