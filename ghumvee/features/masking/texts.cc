// Finds and masks the addresses by which the replicas' texts differ.
#include <algorithm>

#include "ghumvee/features/masking/masking.h"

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

// The whole address goes, since its equal digits tell where things lie within a window.
bool mask_address_around(std::span<Text> texts, size_t at) {
  for (const Spelling& spelling : broker::kSpellings) {
    for (size_t start = at - std::min(at, spelling.size - 1);
         start <= at && start + spelling.size <= texts[0].bytes.size(); ++start) {
      if (!spell_one_place(texts, spelling, start)) continue;
      for (Text& text : texts) std::fill_n(&text.bytes[start], spelling.size, spelling.mask);
      return true;
    }
  }
  return false;
}

}  // namespace

bool mask_addresses(std::span<Text> texts) {
  const std::vector<std::byte>& first = texts[0].bytes;
  if (std::ranges::any_of(texts,
                          [&](const Text& text) { return text.bytes.size() != first.size(); }))
    return false;
  for (size_t at = 0; at < first.size(); ++at) {
    const auto differs = [&](const Text& text) { return text.bytes[at] != first[at]; };
    if (std::ranges::any_of(texts, differs) && !mask_address_around(texts, at)) return false;
  }
  return true;
}

}  // namespace tandem::masking
