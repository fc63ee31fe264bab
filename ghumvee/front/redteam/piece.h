// The parts from which a scenario makes up what it sends, and what it looks for.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/yaml.h"

namespace tandem::redteam {

// A socket takes this much at once.
inline constexpr size_t kMaxMessageBytes = 64 << 10;

enum class Party : uint8_t { Leader, Follower, Tandem, Courier };
enum class MonitorPart : uint8_t { Image, SparePage, Token, FileMap, Buffer };

// How a number travels: as its bytes, lowest first, or as digits.
enum class Notation : uint8_t { Raw, Hex, Decimal };

struct Piece {
  enum class Kind : uint8_t { Text, Number, Address, Ipmon, Monitor, Pid, Captured };

  Kind kind = Kind::Text;
  std::string text{};      // The bytes, or the name of a symbol or of a captured value.
  uint64_t number = 0;     // The number, a MonitorPart or a Party.
  std::string library{};   // A pattern for the file that has the symbol, if the program does not.
  std::string natively{};  // The program's symbol that stands in for a part of the monitor.
  std::vector<Piece> plus{};
  std::vector<Piece> minus{};
  Notation notation = Notation::Raw;
  std::optional<size_t> bytes{};
  size_t times = 1;
  policies::Location where{};
};

using CapturedNames = std::set<std::string>;

// Both throw policies::BadInput. `captured` has the names that earlier steps give to values.
std::vector<Piece> read_pieces(const policies::yaml::Node& node, const CapturedNames& captured);
Notation read_notation(const policies::yaml::Node& map);

// Null unless `digits` is a number below 2^64. Hex digits may follow "0x".
std::optional<uint64_t> parse_number(std::string_view digits, Notation notation);

}  // namespace tandem::redteam
