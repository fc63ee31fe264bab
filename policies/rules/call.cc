#include "policies/rules/call.h"

#include <algorithm>
#include <boost/range/adaptor/filtered.hpp>
#include <boost/range/algorithm/equal.hpp>

#include "broker/codec.h"
#include "broker/questions.h"

namespace tandem::rules {
namespace {

// IP-MON stages a vector as one buffer, while the stream has the program's own count of buffers.
// Counting at most one makes the two forms of a call equal.
Call without_cuts(Call call) {
  for (const broker::Arg& arg : call.row->args) {
    const bool is_vector =
        arg.kind == broker::Kind::InVector || arg.kind == broker::Kind::OutVector;
    if (is_vector && call.arguments[arg.count_arg] <= UIO_MAXIOV) {
      call.arguments[arg.count_arg] = std::min<uint64_t>(call.arguments[arg.count_arg], 1);
    }
  }
  return call;
}

}  // namespace

Call Call::of(const broker::Capture& capture) {
  Call call{capture.row, capture.compared};
  for (const broker::Input& input : capture.inputs) {
    call.inputs.push_back({input.arg, input.part, input.faulted,
                           std::string(reinterpret_cast<const char*>(input.data), input.size)});
  }
  return without_cuts(std::move(call));
}

std::optional<Call> Call::parse(const broker::Row& row, std::span<const uint8_t> payload) {
  const broker::EnteredCall entered = parse_enter(row, payload);
  if (!entered.is_whole) return std::nullopt;
  Call call{&row};
  for (uint8_t arg = 0; const broker::EnteredArgument& argument : entered.arguments) {
    call.arguments[arg] = argument.word.value_or(0);
    for (const broker::Piece& piece : argument.pieces)
      call.inputs.push_back({arg, piece.part, piece.faulted, std::string(piece.bytes)});
    ++arg;
  }
  return without_cuts(std::move(call));
}

Result Result::parse(int64_t value, std::span<const uint8_t> payload) {
  const std::vector<std::string_view> outputs = broker::parse_result(payload);
  return {value, {outputs.begin(), outputs.end()}};
}

const Piece* Call::input_of(size_t arg) const {
  const auto found = std::ranges::find_if(inputs, [arg](const Piece& piece) {
    return piece.arg == arg && piece.part == broker::Part::Bytes;
  });
  return found == inputs.end() ? nullptr : &*found;
}

bool Call::equals(const Call& other, uint8_t ignored) const {
  if (row != other.row) return false;
  const auto counts = [ignored](size_t arg) { return (ignored >> arg & 1U) == 0; };
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    if (counts(arg) && arguments[arg] != other.arguments[arg]) return false;
  }
  const auto that_count =
      boost::adaptors::filtered([&counts](const Piece& piece) { return counts(piece.arg); });
  return boost::range::equal(inputs | that_count, other.inputs | that_count);
}

const std::string* written_by(const Call& call) {
  const Piece* piece = holds_its_bytes(*call.row) ? call.input_of(1) : nullptr;
  return piece == nullptr || piece->faulted ? nullptr : &piece->bytes;
}

}  // namespace tandem::rules
