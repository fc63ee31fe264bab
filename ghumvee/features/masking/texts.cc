#include "ghumvee/features/masking/texts.h"

#include <algorithm>

namespace tandem::masking {
namespace {

using broker::Spelling;

bool spell_one_place(std::span<const Text> texts, const Spelling& spelling, size_t start) {
  const auto place_in = [&](const Text& text) -> uint64_t {
    const uint64_t address = spelling.read(&text.bytes[start]);
    if (!text.window.span().contains(address)) return 0;
    return text.window.to_portable(text.stock_address ? text.stock_address(address) : address);
  };
  const uint64_t place = place_in(texts[0]);
  return place != 0 &&
         std::ranges::all_of(texts, [&](const Text& text) { return place_in(text) == place; });
}

}  // namespace

bool have_one_size(std::span<const Text> texts) {
  return std::ranges::all_of(
      texts, [&](const Text& text) { return text.bytes.size() == texts[0].bytes.size(); });
}

bool differ_at(std::span<const Text> texts, size_t at) {
  return std::ranges::any_of(
      texts, [&](const Text& text) { return text.bytes[at] != texts[0].bytes[at]; });
}

std::optional<Address> address_around(std::span<const Text> texts, size_t at) {
  for (const Spelling& spelling : broker::kSpellings) {
    for (size_t start = at - std::min(at, spelling.size - 1);
         start <= at && start + spelling.size <= texts[0].bytes.size(); ++start) {
      if (spell_one_place(texts, spelling, start))
        return Address{{start, spelling.size}, spelling.mask};
    }
  }
  return std::nullopt;
}

// The whole address goes, since its equal digits tell where things lie within a window.
bool mask_addresses(std::span<Text> texts) {
  if (!have_one_size(texts)) return false;
  for (size_t at = 0; at < texts[0].bytes.size(); ++at) {
    if (!differ_at(texts, at)) continue;
    const std::optional<Address> address = address_around(texts, at);
    if (!address) return false;
    for (Text& text : texts)
      std::fill_n(&text.bytes[address->part.start], address->part.size, address->mask);
  }
  return true;
}

}  // namespace tandem::masking
