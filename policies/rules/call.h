// A call and its result, as rules see them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/capture.h"

namespace tandem::rules {

// Stands for the executable among a call's libraries.
inline constexpr std::string_view kProgram = "[program]";

struct Piece {
  uint8_t arg = 0;
  broker::Part part = broker::Part::Bytes;
  bool faulted = false;
  std::string bytes;

  bool operator==(const Piece&) const = default;
};

// What the monitors compare.
struct Call {
  static Call of(const broker::Capture& capture);
  // From the payload of an Enter record, which is not trusted. Null if it is malformed.
  static std::optional<Call> parse(const broker::Row& row, std::span<const uint8_t> payload);

  // The bytes that an argument points to, or null.
  [[nodiscard]] const Piece* input_of(size_t arg) const;
  // `ignored` has a bit for each argument that may differ.
  [[nodiscard]] bool equals(const Call& other, uint8_t ignored = 0) const;

  const broker::Row* row = nullptr;
  broker::Arguments arguments{};
  std::vector<Piece> inputs{};

  // These two are called only if a rule needs the answer. Either may be unset.
  std::function<std::string(int fd)> path_of{};
  std::function<std::vector<std::string>()> libraries{};  // File names of those that made the call.
};

struct Result {
  static Result parse(int64_t value, std::span<const uint8_t> payload);

  int64_t value = 0;
  // In the order of a Capture's outputs. A made-up result has none, and fills them with zeroes.
  std::vector<std::string> outputs{};
};

// The bytes that a call of the class Write puts out, or null if it does not hold them itself.
const std::string* written_by(const Call& call);

}  // namespace tandem::rules
