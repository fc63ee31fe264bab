#include "ghumvee/formats/report/difference.h"

#include <algorithm>

namespace tandem::report {
namespace {

std::optional<size_t> first_differing_offset(const broker::Piece& left,
                                             const broker::Piece& right) {
  if (left.part != right.part) return 0;
  const size_t same = std::ranges::mismatch(left.bytes, right.bytes).in1 - left.bytes.begin();
  if (same < std::min(left.bytes.size(), right.bytes.size())) return same;
  const bool end_alike = left.size == right.size && left.faulted == right.faulted;
  if (!end_alike && same == std::min(left.size, right.size)) return same;
  return std::nullopt;
}

}  // namespace

std::optional<Spot> first_difference(const broker::EnteredCall& left,
                                     const broker::EnteredCall& right, size_t arg) {
  const broker::EnteredArgument& ours = left.arguments.at(arg);
  const broker::EnteredArgument& theirs = right.arguments.at(arg);
  if (!ours.word || !theirs.word) return std::nullopt;
  if (*ours.word != *theirs.word) return Spot{};

  const size_t common = std::min(ours.pieces.size(), theirs.pieces.size());
  for (size_t piece = 0; piece < common; ++piece) {
    if (const auto offset = first_differing_offset(ours.pieces[piece], theirs.pieces[piece])) {
      return Spot{piece, *offset};
    }
  }
  const broker::EnteredCall& shorter = ours.pieces.size() == common ? left : right;
  if (ours.pieces.size() != theirs.pieces.size() && shorter.is_whole) return Spot{common, 0};
  return std::nullopt;
}

}  // namespace tandem::report
