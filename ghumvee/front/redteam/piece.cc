#include "ghumvee/front/redteam/piece.h"

#include <boost/algorithm/hex.hpp>
#include <charconv>

#include "ghumvee/front/redteam/fields.h"

namespace tandem::redteam {
namespace {

using Kind = Piece::Kind;

uint64_t read_number(const Node& node) {
  constexpr std::string_view kWanted = "a number below 2^64, such as 4096 or 0x1000";
  const std::string& text = node.text(kWanted);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  // YAML has other ways to write small numbers, and a leading zero is ambiguous.
  if (!is_hex && (text.starts_with('0') || text.find_first_of(".eE") != std::string::npos))
    return yaml::integer(node, {0, UINT32_MAX});
  const auto number = parse_number(text, is_hex ? Notation::Hex : Notation::Decimal);
  if (!number) node.mismatch(kWanted);
  return *number;
}

std::string read_hex(const Node& node) {
  std::string digits = filled_text(node);
  std::erase_if(digits, [](unsigned char letter) { return std::isspace(letter) != 0; });
  try {
    if (!digits.empty()) return boost::algorithm::unhex(digits);
  } catch (const boost::algorithm::hex_decode_error&) {  // NOLINT(bugprone-empty-catch)
  }
  node.mismatch("pairs of hex digits, such as '18 03 ff'");
}

// What the piece stands for, without the keys that modify it.
Piece read_source(const Node& node, const CapturedNames& captured) {
  const auto [value, kind] =
      one_key_of(node, {"text", "number", "address", "ipmon", "monitor", "pid", "captured", "hex"});
  if (value.key == "hex") return {.text = read_hex(value), .where = value.where()};
  Piece piece{.kind = static_cast<Kind>(kind), .where = value.where()};
  if (piece.kind == Kind::Number) {
    piece.number = read_number(value);
  } else if (piece.kind == Kind::Monitor) {
    piece.number =
        yaml::choice(value, "part", {"image", "spare-page", "token", "file-map", "buffer"});
  } else if (piece.kind == Kind::Pid) {
    piece.number = yaml::choice(value, "process", {"leader", "follower", "tandem", "courier"});
  } else {
    piece.text = filled_text(value);
  }
  if (piece.kind == Kind::Captured && !captured.contains(piece.text))
    value.fail("no earlier step captures " + policies::in_quotes(piece.text));
  return piece;
}

Piece read_piece(const Node& node, const CapturedNames& captured);

// NOLINTNEXTLINE(misc-no-recursion): the YAML reader limits the depth.
std::vector<Piece> read_terms(const Node* node, const CapturedNames& captured) {
  if (node == nullptr) return {};
  if (node->type != Node::Type::Map) return {{.kind = Kind::Number, .number = read_number(*node)}};
  allow_only_if(false, *node, {"text", "hex", "pid", "as", "bytes", "times"}, "a whole piece");
  return {read_piece(*node, captured)};
}

// NOLINTNEXTLINE(misc-no-recursion)
Piece read_piece(const Node& node, const CapturedNames& captured) {
  node.expect_keys({"text", "hex", "number", "address", "ipmon", "monitor", "pid", "captured", "in",
                    "natively", "plus", "minus", "as", "bytes", "times"});
  Piece piece = read_source(node, captured);
  const bool is_in_monitor = piece.kind == Kind::Ipmon || piece.kind == Kind::Monitor;
  allow_only_if(is_in_monitor, node, {"natively"}, "'ipmon' and 'monitor'");
  allow_only_if(piece.kind == Kind::Address, node, {"in"}, "'address'");
  allow_only_if(piece.kind != Kind::Text, node, {"as"}, "numbers, addresses and pids");
  // A changed pid would name some other process.
  allow_only_if(piece.kind != Kind::Text && piece.kind != Kind::Pid, node,
                {"plus", "minus", "bytes"}, "numbers and addresses");

  if (is_in_monitor) piece.natively = filled_text(node.at("natively"));
  piece.library = optional_text(node, "in");
  piece.plus = read_terms(node.find("plus"), captured);
  piece.minus = read_terms(node.find("minus"), captured);
  piece.notation = read_notation(node);
  if (const Node* bytes = node.find("bytes"))
    piece.bytes = yaml::integer(*bytes, {1, sizeof(uint64_t)});
  if (const Node* times = node.find("times"))
    piece.times = yaml::integer(*times, {1, kMaxMessageBytes});
  return piece;
}

}  // namespace

std::vector<Piece> read_pieces(const Node& node, const CapturedNames& captured) {
  constexpr std::string_view kWanted =
      "some text, or a list such as [{text: A, times: 16}, {address: main}]";
  if (node.type == Node::Type::Scalar) return {{.text = filled_text(node), .where = node.where()}};
  std::vector<Piece> pieces;
  for (const Node& piece : node.list(kWanted)) pieces.push_back(read_piece(piece, captured));
  if (pieces.empty()) node.mismatch(kWanted);
  return pieces;
}

Notation read_notation(const Node& map) {
  const Node* node = map.find("as");
  if (node == nullptr) return Notation::Raw;
  return static_cast<Notation>(yaml::choice(*node, "notation", {"raw", "hex", "decimal"}));
}

std::optional<uint64_t> parse_number(std::string_view digits, Notation notation) {
  const bool is_hex = notation == Notation::Hex;
  if (is_hex && (digits.starts_with("0x") || digits.starts_with("0X"))) digits.remove_prefix(2);
  uint64_t number = 0;
  const auto [rest, error] =
      std::from_chars(digits.begin(), digits.end(), number, is_hex ? 16 : 10);
  return error == std::errc() && rest == digits.end() ? std::optional(number) : std::nullopt;
}

}  // namespace tandem::redteam
