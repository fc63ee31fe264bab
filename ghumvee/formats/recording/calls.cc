// Recorded calls, for comparing across runs and builds.
#include <algorithm>

#include "ghumvee/formats/recording/call_text.h"

namespace tandem::recording {
namespace {

using broker::Kind;

void blank(std::string& bytes, size_t offset, size_t size) {
  if (offset + size <= bytes.size()) std::fill_n(&bytes[offset], size, '\0');
}

}  // namespace

rules::Call call_in(const Record& enter) {
  Bytes payload(enter.payload.begin(), enter.payload.end());
  // The row may have gained arguments since the call was refused.
  if (enter.route == broker::Route::Deny)
    payload.resize(std::max(payload.size(), enter.row->arg_count * sizeof(uint64_t)));
  std::optional<rules::Call> call = rules::Call::parse(*enter.row, payload);
  if (!call) {
    throw Error("the recording is damaged: record " + std::to_string(enter.number) +
                " is no whole call");
  }
  return std::move(*call);
}

rules::Call without_addresses(rules::Call call) {
  for (size_t position = 0; position < broker::kMaxArgs; ++position) {
    const Kind kind = call.row->args.at(position).kind;
    uint64_t& value = call.arguments.at(position);
    const bool is_pid = kind == Kind::Pid && std::abs(static_cast<int32_t>(value)) > 1;
    if (is_pid || kind == Kind::Address || kind == Kind::Range) value = 0;
  }
  for (rules::Piece& piece : call.inputs) {
    const broker::Arg& arg = call.row->args.at(piece.arg);
    if (arg.role == broker::Role::Environment) piece.bytes.clear();
    if (arg.kind == Kind::EpollEvent) blank(piece.bytes, sizeof(uint32_t), sizeof(uint64_t));
    for (const size_t word : broker::Bits{arg.address_words})
      blank(piece.bytes, sizeof(uint64_t) * word, sizeof(uint64_t));
  }
  return call;
}

std::string path_in(const rules::Call& call) {
  for (const rules::Piece& piece : call.inputs) {
    if (call.row->args.at(piece.arg).kind == Kind::String)
      return piece.bytes.substr(0, piece.bytes.find('\0'));
  }
  return {};
}

}  // namespace tandem::recording
