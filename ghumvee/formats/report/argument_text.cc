// Prints an argument of a call as its row describes it.
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::report {
namespace {

using broker::Arg;
using broker::Kind;
using broker::Part;

constexpr Brackets kArray = {"[", ", ", "]"};
constexpr Brackets kStructure = {"{", ", ", "}"};

Focus in_units(Focus focus, size_t unit) { return {focus.index / unit, focus.width}; }

std::string_view without_nul(std::string_view string) {
  if (string.ends_with('\0')) string.remove_suffix(1);
  return string;
}

std::string string_list_text(std::string_view bytes, Focus focus) {
  std::vector<uint32_t> starts;
  size_t focused = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (at > 0 && bytes[at - 1] != '\0') continue;
    if (at <= focus.index) focused = starts.size();
    starts.push_back(at);
  }
  return excerpt(starts.size(), {focused, focus.width}, kArray, [&](size_t index) {
    const std::string_view rest = bytes.substr(starts[index]);
    const size_t offset = index == focused ? focus.index - starts[index] : 0;
    return quoted(rest.substr(0, rest.find('\0')), {offset, focus.width});
  });
}

// Rows give no field names, so a structure is a list of words.
std::string structure_text(std::string_view bytes, Focus focus) {
  const size_t unit = bytes.size() % 8 == 0 ? 8 : 4;
  return excerpt((bytes.size() + unit - 1) / unit, in_units(focus, unit), kStructure,
                 [=](size_t index) {
                   const auto word = broker::read_as<uint64_t>(bytes.substr(index * unit, unit));
                   return word >> 32U == 0 ? std::to_string(word) : address_text(word);
                 });
}

std::string poll_fds_text(std::string_view bytes, Focus focus) {
  return excerpt(bytes.size() / sizeof(pollfd), in_units(focus, sizeof(pollfd)), kArray,
                 [=](size_t index) {
                   const auto entry = broker::read_as<pollfd>(bytes, index * sizeof(pollfd));
                   return fmt::format("{{fd={}, events={:#x}}}", entry.fd,
                                      static_cast<uint16_t>(entry.events));
                 });
}

// The numbers of the bits that are set, counted from `first`.
std::string set_text(std::string_view bytes, size_t first, Focus focus) {
  constexpr size_t kMaxSetBytes = 128 << 10;  // The kernel's default ceiling on descriptors.
  std::vector<size_t> members;
  size_t focused = 0;
  for (size_t bit = 0; bit < std::min(bytes.size(), kMaxSetBytes) * 8; ++bit) {
    if ((static_cast<uint8_t>(bytes[bit / 8]) >> bit % 8 & 1U) == 0) continue;
    if (bit / 8 < focus.index) ++focused;
    members.push_back(first + bit);
  }
  return excerpt(members.size(), {focused, focus.width}, kArray,
                 [&](size_t index) { return std::to_string(members[index]); });
}

std::string bytes_text(const Arg& arg, std::string_view bytes, Focus focus) {
  switch (arg.kind) {
    case Kind::String: return quoted(without_nul(bytes), focus);
    case Kind::StringList: return string_list_text(bytes, focus);
    case Kind::InSockaddr: return socket_address_text(bytes, focus);
    case Kind::PollFds: return poll_fds_text(bytes, focus);
    case Kind::FdSet: return set_text(bytes, 0, focus);
    case Kind::WaitMask:
    case Kind::WaitMaskPair: return set_text(bytes, 1, focus);
    case Kind::EpollEvent: return fmt::format("{{events={:#x}}}", broker::read_as<uint32_t>(bytes));
    case Kind::SizeWord: return structure_text(bytes, focus);
    default: break;
  }
  if (arg.name_bytes != 0) return quoted(bytes.substr(0, bytes.find('\0')), focus);
  const bool is_structure = arg.unit > 1 || arg.address_words != 0;
  return is_structure ? structure_text(bytes, focus) : quoted(bytes, focus);
}

std::string content_text(const Arg& arg, const broker::Piece& piece, Focus focus) {
  switch (piece.part) {
    case Part::Name: return "to " + socket_address_text(piece.bytes, focus);
    case Part::Control: return "control " + structure_text(piece.bytes, focus);
    case Part::Capacity: return "capacity " + structure_text(piece.bytes, focus);
    case Part::Bytes: break;
  }
  return bytes_text(arg, piece.bytes, focus);
}

std::string piece_text(const Arg& arg, const broker::Piece& piece, Focus focus) {
  std::string text = content_text(arg, piece, focus);
  if (piece.bytes.size() < piece.size) return text + " (cut short)";
  return piece.faulted ? text + " (then unmapped)" : text;
}

std::string pointer_text(const Arg& arg, uint64_t state) {
  switch (state) {
    case broker::kNullPointer: return "NULL";
    case broker::kGoodPointer: return arg.kind == Kind::Word ? "(futex word)" : "(buffer)";
    case broker::kBadPointer: return "(bad pointer)";
    default: return fmt::format("(malformed: {:#x})", state);
  }
}

}  // namespace

std::string argument_text(const broker::EnteredCall& call, size_t arg, const Spot& spot,
                          size_t width) {
  const Arg& description = call.row->args.at(arg);
  const broker::EnteredArgument& argument = call.arguments.at(arg);
  if (!argument.word) return "(missing)";
  if (description.kind == Kind::None) return "(unused)";
  if (description.kind < Kind::Word) return scalar_text(description, *argument.word);
  if (argument.pieces.empty() || *argument.word != broker::kGoodPointer) {
    return pointer_text(description, *argument.word);
  }
  if (!call.shows_payloads) {
    size_t size = 0;
    for (const broker::Piece& piece : argument.pieces) size += piece.size;
    return fmt::format("({} bytes)", size);
  }
  const size_t focused = spot.piece.value_or(0);
  return excerpt(argument.pieces.size(), {focused, 2 * width}, {"", " ", ""}, [&](size_t index) {
    return piece_text(description, argument.pieces[index],
                      {index == focused ? spot.offset : 0, width});
  });
}

}  // namespace tandem::report
