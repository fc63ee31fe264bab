#include "ghumvee/formats/report/comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "ghumvee/formats/report/text.h"

namespace tandem::report {
namespace {

const broker::Piece* piece_at(const broker::EnteredArgument& argument, size_t piece) {
  return piece < argument.pieces.size() ? &argument.pieces[piece] : nullptr;
}

std::string byte_text(const broker::Piece* piece, size_t offset, bool shows_payloads) {
  if (piece == nullptr) return "(missing)";
  if (offset >= piece->size) return piece->faulted ? "(unmapped)" : "(end)";
  if (offset >= piece->bytes.size()) return "(missing)";
  if (!shows_payloads) return "(withheld)";
  const auto byte = static_cast<uint8_t>(piece->bytes[offset]);
  if (byte < ' ' || byte > '~') return fmt::format("{:#04x}", byte);
  return fmt::format("{:#04x} '{:c}'", byte, byte);
}

std::string_view part_name(broker::Part part) {
  switch (part) {
    case broker::Part::Name: return "address";
    case broker::Part::Control: return "control data";
    case broker::Part::Capacity: return "capacity";
    case broker::Part::Bytes: break;
  }
  return "";
}

}  // namespace

Comparison::Comparison(const Divergence& divergence) : accounts_(divergence.accounts) {
  for (const Account& account : accounts_) {
    calls_.push_back(account.row != nullptr ? broker::parse_enter(*account.row, account.payload)
                                            : broker::EnteredCall{});
    calls_.back().shows_payloads = divergence.shows_payloads;
    if (row_ == nullptr) row_ = account.row;
  }
  // A late replica is at an earlier call, so there is nothing to compare.
  if (row_ == nullptr || divergence.reason == Reason::Timeout) return;
  const broker::EnteredCall& reference =
      *std::ranges::find(calls_, row_, &broker::EnteredCall::row);
  for (const broker::EnteredCall& call : calls_) {
    if (call.row != row_) continue;
    for (size_t arg = 0; arg < spots_.size(); ++arg) {
      const auto spot = report::first_difference(reference, call, arg);
      if (spot && (!spots_[arg] || spot < spots_[arg])) spots_[arg] = spot;
    }
  }
}

std::optional<FirstDifference> Comparison::first_difference() const {
  size_t arg = 0;
  while (arg < spots_.size() && !differs(arg)) ++arg;
  if (arg == spots_.size()) return std::nullopt;

  constexpr size_t kValueWidth = 32;
  const Spot spot = spots_[arg].value_or(Spot{});
  FirstDifference difference;
  difference.argument = arg + 1;
  if (spot.piece) difference.offset = spot.offset;
  for (size_t index = 0; index < calls_.size(); ++index) {
    const broker::EnteredCall& call = calls_[index];
    if (call.row != row_) continue;
    const broker::Piece* piece = spot.piece ? piece_at(call.arguments[arg], *spot.piece) : nullptr;
    if (piece != nullptr) difference.part = part_name(piece->part);
    difference.values.push_back(
        {accounts_[index].replica, spot.piece ? byte_text(piece, spot.offset, call.shows_payloads)
                                              : argument_text(call, arg, spot, kValueWidth)});
  }
  return difference;
}

std::pair<std::string_view, size_t> Comparison::differing_bytes(size_t index) const {
  for (size_t arg = 0; arg < spots_.size() && index < calls_.size(); ++arg) {
    const std::optional<Spot>& spot = spots_[arg];
    if (!spot || !spot->piece || calls_[index].row != row_) continue;
    const broker::Piece* piece = piece_at(calls_[index].arguments[arg], *spot->piece);
    if (piece != nullptr && spot->offset <= piece->bytes.size())
      return {piece->bytes, spot->offset};
  }
  return {};
}

std::vector<std::string> Comparison::arguments(size_t index, size_t width) const {
  const broker::EnteredCall& call = calls_.at(index);
  std::vector<std::string> texts;
  for (size_t arg = 0; call.row != nullptr && arg < call.row->arg_count; ++arg) {
    const Spot spot = call.row == row_ ? spots_[arg].value_or(Spot{}) : Spot{};
    texts.push_back(argument_text(call, arg, spot, width));
  }
  return texts;
}

std::string Comparison::remark(size_t index) const {
  std::string text = printable(accounts_.at(index).happened);
  if (calls_[index].is_whole) return text;
  return text + (text.empty() ? "" : "; ") + "its record is cut short or malformed";
}

}  // namespace tandem::report
