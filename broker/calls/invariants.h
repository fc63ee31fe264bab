// What the monitors take for granted about rows. The table is checked when it is compiled.
#pragma once

#include <array>
#include <span>

#include "broker/call_table.h"

namespace tandem::broker::calls {

constexpr bool is_number(Kind kind) { return kind == Kind::Int || kind == Kind::Value; }
constexpr bool is_conditional(const Row& row) { return row.selectors[0].arg != kNoArg; }

constexpr bool has_sound_count(const Row& row, const Arg& arg) {
  if (arg.count_arg == kNoArg) return arg.fill != Fill::ByResult;
  if (arg.count_arg >= kMaxArgs) return false;
  const Kind count = row.args[arg.count_arg].kind;
  return arg.kind == Kind::OutSized ? count == Kind::SizeWord : is_number(count);
}

// Marks lie inside a structure, and no word is both a pointer and junk.
constexpr bool has_sound_marks(const Arg& arg) {
  const bool is_structure =
      arg.kind == Kind::In || arg.kind == Kind::Out || arg.kind == Kind::InOut;
  if (!is_structure) return arg.address_words == 0 && arg.junk_words == 0 && arg.name_bytes == 0;
  const bool is_sized_by_caller = arg.count_arg != kNoArg && arg.unit == 1;
  for (unsigned word = 0; word < 32; ++word) {
    const bool junk = (arg.junk_words >> word & 1U) != 0;
    const bool pointer = (arg.address_words >> word / 2 & 1U) != 0;
    if (junk && pointer) return false;
    if ((junk || pointer) && !is_sized_by_caller && (word + 1) * 4 > arg.unit) return false;
  }
  return arg.name_bytes <= arg.unit;
}

constexpr bool has_sound_arguments(const Row& row) {
  bool sound = true;
  for (const Arg& arg : row.args) {
    sound = sound && has_sound_count(row, arg) && has_sound_marks(arg) &&
            (arg.fill != Fill::Always || arg.kind == Kind::InOut);
  }
  return sound &&
         (row.call_class != Class::Write || row.runs == Runs::Never || row.has(Role::Target));
}

// An argument that picks the row is never zeroed, and each such row has a name for policies.
constexpr bool has_sound_selectors(const Row& row) {
  for (const Selector& selector : row.selectors) {
    if (selector.arg == kNoArg) continue;
    if (selector.arg >= row.arg_count || row.args[selector.arg].kind == Kind::None) return false;
    if ((selector.value & ~selector.mask) != 0 || *row.operation == '\0') return false;
  }
  return true;
}

constexpr bool explains_refusal(const Row& row) {
  return row.runs == Runs::Never ? row.error > 0 && *row.note != '\0' : row.error == 0;
}

// Handlers live in ghumvee, so no policy may take their calls in process. The act picks one.
constexpr bool reaches_its_handler(const Row& row) {
  return row.runs != Runs::Handler || (is_sensitive(row.call_class) && row.act != Act::Other);
}

constexpr bool holds_for_all(std::span<const Row> table, bool (*invariant)(const Row&)) {
  bool holds = true;
  for (const Row& row : table) holds = holds && invariant(row);
  return holds;
}

// If the last row of a call runs, it describes every argument by which the others are picked.
constexpr bool stages_all_selectors(std::span<const Row> table) {
  uint64_t selecting = 0;
  for (const Row& row : table) {
    for (const Selector& selector : row.selectors) {
      if (selector.arg != kNoArg) selecting |= 1U << selector.arg;
    }
    if (row.runs != Runs::Never && (row.positions_of(Kind::None).word & selecting) != 0 &&
        !is_conditional(row))
      return false;
    if (!is_conditional(row)) selecting = 0;
  }
  return true;
}

// The rows of a call are adjacent, and the last of them, and only that, has no selectors.
constexpr bool is_grouped_by_call(std::span<const Row> table) {
  std::array<bool, kNumberLimit + 1> finished{};
  const Row* previous = nullptr;
  for (const Row& row : table) {
    if (finished[row.number]) return false;
    if (previous != nullptr && is_conditional(*previous) && previous->number != row.number) {
      return false;
    }
    finished[row.number] = !is_conditional(row);
    previous = &row;
  }
  return !is_conditional(table.back());
}

}  // namespace tandem::broker::calls
