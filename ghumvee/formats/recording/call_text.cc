#include "ghumvee/formats/recording/call_text.h"

#include <fmt/format.h>

#include <cstring>

#include "broker/codec.h"
#include "broker/results.h"
#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::recording {
namespace {

using broker::Kind;

bool is_plain_output(Kind kind) {
  return kind == Kind::Out || kind == Kind::OutVector || kind == Kind::EpollEvents;
}

// The positions of the arguments that have an output each, as far as the row alone tells.
std::vector<size_t> output_positions(const broker::EnteredCall& call) {
  std::vector<size_t> positions;
  for (size_t position = 0; position < broker::kMaxArgs; ++position) {
    const broker::Arg& arg = call.row->args.at(position);
    if (call.arguments.at(position).word.value_or(0) == broker::kNullPointer) continue;
    if (arg.kind == Kind::OutMessage ||
        (arg.kind == Kind::InMessage && arg.count_arg != broker::kNoArg))
      break;
    if (arg.kind == Kind::OutSized) positions.push_back(arg.count_arg);
    if (is_plain_output(arg.kind) || arg.kind == Kind::OutSized || arg.kind == Kind::InOut ||
        arg.kind == Kind::PollFds || arg.kind == Kind::FdSet) {
      positions.push_back(position);
    }
  }
  return positions;
}

}  // namespace

std::vector<std::string> arguments_text(const broker::Row& row, ByteView entered, ByteView returned,
                                        size_t width) {
  broker::Row shown = row;
  broker::EnteredCall call = broker::parse_enter(shown, entered);
  const std::vector<size_t> positions = output_positions(call);
  const std::vector<std::string_view> outputs = broker::parse_result(returned);
  for (size_t at = 0; at < std::min(positions.size(), outputs.size()); ++at) {
    Kind& kind = shown.args.at(positions[at]).kind;
    if (outputs[at].empty() || (!is_plain_output(kind) && kind != Kind::OutSized)) continue;
    if (kind == Kind::OutSized && row.args.at(positions[at]).role == broker::Role::Peer)
      kind = Kind::InSockaddr;
    call.arguments.at(positions[at]).pieces = {
        {broker::Part::Bytes, false, outputs[at].size(), outputs[at]}};
  }
  std::vector<std::string> texts;
  texts.reserve(broker::kMaxArgs);
  for (size_t position = 0; position < row.arg_count; ++position) {
    texts.push_back(report::argument_text(call, position, {}, width));
  }
  return texts;
}

std::string call_text(const broker::Row& row, ByteView entered, ByteView returned, size_t width) {
  return fmt::format("{}({})", row.name,
                     fmt::join(arguments_text(row, entered, returned, width), ", "));
}

std::string contrast_text(const broker::Row& row, ByteView entered, const broker::Row& recorded_row,
                          ByteView recorded) {
  const std::array calls{broker::parse_enter(row, entered),
                         broker::parse_enter(recorded_row, recorded)};
  const auto text_of = [&](const broker::EnteredCall& call) {
    std::vector<std::string> texts;
    for (size_t arg = 0; arg < call.row->arg_count; ++arg) {
      const auto spot =
          &row == &recorded_row ? report::first_difference(calls[0], calls[1], arg) : std::nullopt;
      texts.push_back(report::argument_text(call, arg, spot.value_or(report::Spot{}), kUsualWidth));
    }
    return fmt::format("{}({})", call.row->name, fmt::join(texts, ", "));
  };
  return fmt::format("calls {} where the recording has {}", text_of(calls[0]), text_of(calls[1]));
}

std::string result_text(const broker::Row& row, int64_t result) {
  if (broker::is_restart(result)) return "? (interrupted)";
  if (broker::is_error(result)) {
    const auto error = static_cast<int>(-result);
    return fmt::format("-1 {} ({})", report::errno_name(error), std::strerror(error));
  }
  return row.call_class == broker::Class::Memory && result != 0 ? report::address_text(result)
                                                                : std::to_string(result);
}

}  // namespace tandem::recording
