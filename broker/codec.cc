#include "broker/codec.h"

#include <bit>

namespace tandem::broker {
namespace {

// More than any call has; it keeps a flood of empty pieces from using up memory.
constexpr size_t kMaxPieces = 1024;

template <typename T>
std::optional<T> take(std::string_view& rest) {
  if (rest.size() < sizeof(T)) return std::nullopt;
  std::array<char, sizeof(T)> bytes{};
  rest.remove_prefix(rest.copy(bytes.data(), bytes.size()));
  return std::bit_cast<T>(bytes);
}

bool take_words(std::string_view& rest, EnteredCall& call) {
  for (size_t arg = 0; arg < call.row->arg_count; ++arg) {
    call.arguments[arg].word = take<uint64_t>(rest);
    if (!call.arguments[arg].word) return false;
  }
  return true;
}

bool take_pieces(std::string_view& rest, EnteredCall& call) {
  for (size_t count = 0; count < kMaxPieces && !rest.empty(); ++count) {
    const auto header = take<PieceHeader>(rest);
    if (!header || header->arg >= call.row->arg_count || header->part > Part::Capacity) {
      return false;
    }
    const std::string_view bytes = rest.substr(0, header->size);
    rest.remove_prefix(bytes.size());
    call.arguments[header->arg].pieces.push_back(
        {header->part, header->faulted != 0, header->size, bytes});
    if (bytes.size() < header->size) return false;
  }
  return rest.empty();
}

}  // namespace

EnteredCall parse_enter(const Row& row, std::span<const uint8_t> payload) {
  std::string_view rest(reinterpret_cast<const char*>(payload.data()), payload.size());
  EnteredCall call;
  call.row = &row;
  call.is_whole = take_words(rest, call) && take_pieces(rest, call);
  return call;
}

std::vector<std::string_view> parse_result(std::span<const uint8_t> payload) {
  std::string_view rest(reinterpret_cast<const char*>(payload.data()), payload.size());
  std::vector<std::string_view> outputs;
  while (const auto size = outputs.size() < kMaxPieces ? take<uint64_t>(rest) : std::nullopt)
    rest.remove_prefix(outputs.emplace_back(rest.substr(0, *size)).size());
  return outputs;
}

std::vector<uint8_t> result_payload(std::span<const std::string> outputs) {
  std::vector<uint8_t> payload;
  for (const std::string& output : outputs) {
    std::ranges::copy(std::bit_cast<std::array<uint8_t, sizeof(uint64_t)>>(output.size()),
                      std::back_inserter(payload));
    payload.insert(payload.end(), output.begin(), output.end());
  }
  return payload;
}

}  // namespace tandem::broker
