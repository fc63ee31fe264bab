// The payloads of records, taken apart. A replica wrote them, so nothing in them is trusted.
// IP-MON has no heap, and reads and writes them in place through the `serialise` of a Capture.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/record.h"
#include "broker/row.h"

namespace tandem::broker {

struct Piece {
  Part part = Part::Bytes;
  bool faulted = false;
  size_t size = 0;         // As the header claims.
  std::string_view bytes;  // Fewer than that if the payload is cut short.
};

struct EnteredArgument {
  std::optional<uint64_t> word;  // Missing if the payload is cut short.
  std::vector<Piece> pieces;
};

// It points into the payload.
struct EnteredCall {
  const Row* row = nullptr;
  std::array<EnteredArgument, kMaxArgs> arguments;
  bool is_whole = true;        // The payload is neither cut short nor malformed.
  bool shows_payloads = true;  // Otherwise its text has the sizes of buffers, and no content.
};

EnteredCall parse_enter(const Row& row, std::span<const uint8_t> payload);

// The outputs in the payload of a Result record. The last is cut short if the payload is.
std::vector<std::string_view> parse_result(std::span<const uint8_t> payload);
std::vector<uint8_t> result_payload(std::span<const std::string> outputs);

// The value at an offset, with zeros for whatever lies past the end.
template <typename T>
T read_as(std::string_view bytes, size_t offset = 0) {
  T value{};
  if (offset < bytes.size()) {
    std::memcpy(&value, bytes.data() + offset, std::min(sizeof value, bytes.size() - offset));
  }
  return value;
}

}  // namespace tandem::broker
