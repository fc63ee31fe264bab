#include "ghumvee/features/masking/texts.h"

#include <algorithm>

namespace tandem::masking {
namespace {

using broker::Spelling;

bool spell_one_place(std::span<const Text> texts, const Spelling& spelling, size_t start) {
  const uint64_t place = texts[0].window.to_portable(spelling.read(&texts[0].bytes[start]));
  return broker::kPortableWindow.contains(place) &&
         std::ranges::all_of(texts, [&](const Text& text) {
           return spelling.read(&text.bytes[start]) == text.window.to_local(place);
         });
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
