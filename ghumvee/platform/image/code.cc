#include "ghumvee/platform/image/code.h"

#include <sys/mman.h>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/search.h"

namespace tandem::image {
namespace {

constexpr uint64_t kUserSpaceEnd = 1ULL << 47;
constexpr size_t kMaxSegments = 64;

// Faulting pages in one by one would cost more than the whole analysis.
std::shared_ptr<uint8_t> allocate_zeroed(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw_errno("allocate memory for a file's code");
  return {static_cast<uint8_t*>(memory), [size](uint8_t* start) { munmap(start, size); }};
}

}  // namespace

std::optional<Code> Code::copy_from(const ElfFile& file) {
  Code code;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const broker::Span span{segment.p_vaddr, segment.p_filesz};
    if (span.start > kUserSpaceEnd || span.size > kMaxPartBytes) return std::nullopt;
    if (code.segments_.empty()) code.span_.start = span.start;
    if (span.start < code.span_.end()) return std::nullopt;
    code.span_.size = span.end() - code.span_.start;
    code.segments_.push_back({span, segment.p_offset});
  }
  if (code.span_.size > kMaxPartBytes || code.segments_.size() > kMaxSegments) return std::nullopt;

  code.bytes_ = allocate_zeroed(code.span_.size + 1);  // A file may have no code.
  for (const auto& [span, file_offset] : code.segments_) {
    uint8_t* start = code.bytes_.get() + (span.start - code.span_.start);
    if (!file.read(file_offset, {start, span.size})) return std::nullopt;
  }
  code.functions_ = find_functions(file, code.span_);
  code.mark_far_targets();
  return code;
}

size_t Code::memory_bytes() const {
  return span_.size + far_targets_.size() / 8 + functions_.capacity() * sizeof(Function);
}

ByteView Code::from(uint64_t address) const {
  if (!span_.contains(address)) return {};
  return {bytes_.get() + (address - span_.start), span_.end() - address};
}

const Function* Code::function_at(uint64_t address) const {
  return image::function_at(functions_, address);
}

std::vector<uint64_t> Code::possible_inputs() const {
  const ByteView bytes = from(span_.start);
  std::vector<uint64_t> addresses;
  search_pairs(
      bytes,
      [](Lanes first, Lanes second) {
        return ((first == 0xf3) & (second == 0x90)) |
               ((first == 0x0f) &
                ((second == 0x31) | (second == 0xa2) | (second == 0x01) | (second == 0xc7)));
      },
      [&](size_t offset) {
        const auto third = load<uint8_t>(bytes, offset + 2);
        if (bytes[offset + 1] == 0x01 && third != 0xf9) return;
        if (bytes[offset + 1] == 0xc7 && third < 0xf0) return;
        addresses.push_back(span_.start + offset);
      });
  return addresses;
}

std::vector<uint64_t> Code::possible_atomics_and_calls() const {
  std::vector<uint64_t> addresses;
  search_pairs(
      from(span_.start),
      [](Lanes first, Lanes second) {
        return (first == 0xf0) | (((first & 0xfe) == 0x86) & (second < 0xc0)) |
               ((first == 0x0f) & (second == 0x05));
      },
      [&](size_t offset) { addresses.push_back(span_.start + offset); });
  return addresses;
}

std::vector<uint64_t> Code::occurrences_of(const CodePattern& pattern) const {
  const ByteView bytes = from(span_.start);
  const auto pair = std::ranges::adjacent_find(
      pattern, [](const auto& first, const auto& second) { return first && second; });
  const size_t lead = pair - pattern.begin();
  const uint8_t low = pair[0].value_or(0);
  const uint8_t high = pair[1].value_or(0);
  const auto fits = [](std::optional<uint8_t> wanted, uint8_t byte) {
    return wanted.value_or(byte) == byte;
  };
  std::vector<uint64_t> addresses;
  search_pairs(
      bytes, [&](Lanes first, Lanes second) { return (first == low) & (second == high); },
      [&](size_t offset) {
        if (offset < lead || offset - lead + pattern.size() > bytes.size()) return;
        if (std::ranges::equal(pattern, bytes.subspan(offset - lead, pattern.size()), fits))
          addresses.push_back(span_.start + offset - lead);
      });
  return addresses;
}

std::vector<uint64_t> Code::occurrences_of(uint64_t constant) const {
  const ByteView bytes = from(span_.start);
  const uint8_t low = constant;
  const uint8_t high = constant >> 8;
  std::vector<uint64_t> addresses;
  search_pairs(
      bytes, [&](Lanes first, Lanes second) { return (first == low) & (second == high); },
      [&](size_t offset) {
        if (load<uint64_t>(bytes, offset) == constant) addresses.push_back(span_.start + offset);
      });
  return addresses;
}

void Code::mark_far_targets() {
  const ByteView bytes = from(span_.start);
  far_targets_.resize(bytes.size());
  search_pairs(
      bytes,
      [](Lanes first, Lanes second) {
        return ((first & 0xfe) == 0xe8) | ((first == 0x0f) & ((second & 0xf0) == 0x80)) |
               ((first == 0xc7) & (second == 0xf8));
      },
      [&](size_t offset) {
        const size_t distance_at = offset + ((bytes[offset] & 0xfe) == 0xe8 ? 1 : 2);
        const size_t target = distance_at + 4 + load<int32_t>(bytes, distance_at);
        if (target < bytes.size()) far_targets_[target] = true;
      });
}

}  // namespace tandem::image
