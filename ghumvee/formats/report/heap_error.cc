#include "ghumvee/formats/report/heap_error.h"

#include <fmt/core.h>

#include <array>

#include "ghumvee/formats/report/text.h"

namespace tandem::report {
namespace {

struct KindWords {
  std::string_view name;
  std::string_view sentence;
  std::string_view block = "the block";
};

constexpr auto kHeapErrors = std::to_array<KindWords>({
    {"over-read", "the program read past the end of a block"},
    {"under-read", "the program read before the start of a block"},
    {"overflow", "the program wrote past the end of a block"},
    {"underflow", "the program wrote before the start of a block"},
    {"use-after-free", "the program used a block that it had freed"},
    {"double-free", "the program freed a block twice"},
    {"invalid-free", "the program freed an address at which no block starts", "the nearest block"},
    {"uninitialised",
     "the program used bytes that it never wrote, or took from outside a block or from a freed one",
     "a block that holds them"},
    {"unknown",
     "the program may have used a freed or unwritten block, or may depend on where its blocks lie",
     "a block that it still points to"},
});
static_assert(kHeapErrors.size() == static_cast<size_t>(HeapError::Kind::Unknown) + 1);

}  // namespace

std::string_view HeapError::name() const { return kHeapErrors.at(static_cast<size_t>(kind)).name; }

std::string_view HeapError::sentence() const {
  return kHeapErrors.at(static_cast<size_t>(kind)).sentence;
}

std::vector<std::string> HeapError::lines() const {
  const KindWords& words = kHeapErrors.at(static_cast<size_t>(kind));
  std::vector lines{fmt::format("  heap-error ({}): {}", words.name, words.sentence)};
  if (!block) return lines;
  lines.push_back(fmt::format("    {} has {} bytes", words.block, block->size));
  lines.push_back("    allocated at " + printable(block->allocated_at));
  if (!block->freed_at.empty()) lines.push_back("    freed at " + printable(block->freed_at));
  return lines;
}

}  // namespace tandem::report
