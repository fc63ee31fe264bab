#include "tests/differential/arena.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "broker/window.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::differential {
namespace {

using broker::kPageBytes;

// The ample area comes first, then those for edges, and then one that is read-only. An unmapped
// page follows each.
constexpr size_t kAmpleBytes = 160 << 10;
constexpr size_t kStride = Arena::kMostBytes + kPageBytes;
constexpr size_t kGap = 64;

constexpr size_t edge_area(size_t index) { return kAmpleBytes + kPageBytes + index * kStride; }

constexpr uint8_t kJunkMark = 0xc0;
constexpr uint8_t kJunkBits = 0x1f;

// A call may by chance write the byte that one replica has as its junk.
bool is_same(char before, char after) {
  const auto is_junk = [](uint8_t byte) { return (byte & ~kJunkBits) == kJunkMark; };
  return before == after || (is_junk(before) && is_junk(after));
}

}  // namespace

std::string junk(size_t size) {
  const uint64_t window = reinterpret_cast<uint64_t>(&junk) >> 34U;
  std::string bytes(size, 0);
  for (size_t at = 0; at < size; ++at)
    bytes[at] = static_cast<char>(kJunkMark | (window >> at % 3 * 5 & kJunkBits));
  return bytes;
}

std::span<char> map_memory(size_t size, int protection) {
  void* memory = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("map memory");
  return {static_cast<char*>(memory), size};
}

void Written::blur(size_t offset, size_t size) const {
  if (offset >= bytes.size()) return;
  const std::span<char> part = bytes.subspan(offset, std::min(size, bytes.size() - offset));
  if (!std::equal(part.begin(), part.end(), &before[offset])) std::ranges::fill(part, '~');
}

void Written::forget(size_t offset, size_t size) const {
  if (offset < bytes.size())
    std::copy_n(&before[offset], std::min(size, bytes.size() - offset), &bytes[offset]);
}

template <typename Visit>
void Arena::for_each_area(Visit visit) const {
  visit(0, kAmpleBytes);
  for (size_t index = 0; index < kEdges; ++index) visit(edge_area(index), kMostBytes);
}

Arena::Arena()
    : memory_(map_memory(edge_area(kEdges + 1), PROT_READ | PROT_WRITE)),
      before_(map_memory(memory_.size(), PROT_READ | PROT_WRITE)),
      after_(map_memory(memory_.size(), PROT_READ | PROT_WRITE)) {
  std::ranges::fill(memory_, kBlank);
  for (size_t index = 0; index <= kEdges + 1; ++index)
    checked(mprotect(memory_.data() + edge_area(index) - kPageBytes, kPageBytes, PROT_NONE),
            "guard");
  checked(mprotect(&memory_[edge_area(kEdges)], kMostBytes, PROT_READ), "guard");
}

uint64_t Arena::address_at(size_t offset) const {
  return reinterpret_cast<uint64_t>(&memory_[offset]);
}

uint64_t Arena::some_address() const { return address_at(kGap / 2); }

void Arena::clear() {
  for_each_area([this](size_t start, size_t size) { std::memset(&memory_[start], kBlank, size); });
  used_ = edges_used_ = 0;
  buffers_.clear();
}

uint64_t Arena::put(std::string_view content, Place place, size_t present, Tidy tidy) {
  if (place == Place::Null) return 0;
  if (place == Place::Unmapped) return address_at(kAmpleBytes);
  if (place == Place::ReadOnly) return address_at(edge_area(kEdges));
  if (place == Place::Cut) content = content.substr(0, present);
  size_t offset = 0;
  if (place == Place::Ample || edges_used_ == kEdges) {
    offset = broker::align_up(used_ + kGap, sizeof(uint64_t));
    used_ = offset + content.size();
  } else {
    offset = edge_area(edges_used_++) + kMostBytes - content.size();
  }
  content.copy(&memory_[offset], content.size());
  buffers_.push_back({offset, content.size(), std::move(tidy)});
  return address_at(offset);
}

void Arena::take_picture() {
  for_each_area(
      [this](size_t start, size_t size) { std::memcpy(&before_[start], &memory_[start], size); });
}

void Arena::restore_picture() {
  for_each_area(
      [this](size_t start, size_t size) { std::memcpy(&memory_[start], &before_[start], size); });
}

void Arena::make_addresses_relative(size_t start, size_t end) {
  constexpr uint64_t kMark = uint64_t{0xadad} << 48U;
  for (size_t at = start; at + sizeof(uint64_t) <= end; at += sizeof(uint32_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &after_[at], sizeof word);
    word -= address_at(0);
    if (word >= memory_.size() || std::memcmp(&after_[at], &before_[at], sizeof word) == 0)
      continue;
    word |= kMark;
    std::memcpy(&after_[at], &word, sizeof word);
  }
}

void Arena::describe(size_t start, size_t end, std::string& text) const {
  constexpr size_t kMostShown = 300;
  const auto differs = [this](size_t at) { return !is_same(before_[at], after_[at]); };
  for (size_t at = start; at < end; ++at) {
    if (!differs(at)) continue;
    const size_t first = at;
    text += fmt::format(" {:x}:", first);
    for (; at < end && differs(at); ++at) {
      if (at - first < kMostShown) text += fmt::format("{:02x}", static_cast<uint8_t>(after_[at]));
    }
    const std::string_view all(&after_[first], at - first);
    if (all.size() > kMostShown)
      text += fmt::format("..{}#{:x}", all.size(), std::hash<std::string_view>()(all));
  }
}

std::string Arena::changes(int64_t result) {
  for_each_area(
      [this](size_t start, size_t size) { std::memcpy(&after_[start], &memory_[start], size); });
  for (const auto& [offset, size, tidy] : buffers_) {
    const Written written{after_.subspan(offset, size), before_.subspan(offset, size), result};
    // How far the kernel has got with the buffers of such a call is its own business.
    if (result == -EFAULT) written.forget(0);
    if (tidy) tidy(written);
    make_addresses_relative(offset, offset + size);
  }
  std::string text;
  for_each_area([&](size_t start, size_t size) {
    for (size_t page = start; page < start + size; page += kPageBytes) {
      if (std::memcmp(&before_[page], &after_[page], kPageBytes) != 0)
        describe(page, page + kPageBytes, text);
    }
  });
  return text;
}

}  // namespace tandem::differential
