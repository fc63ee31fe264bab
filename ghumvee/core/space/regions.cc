#include "ghumvee/core/space/regions.h"

#include <algorithm>

namespace tandem::space {

void Regions::add(Region region) {
  const Span span = region.span;
  if (span.size == 0) return;
  remove(span);
  by_start_.emplace(span.start, std::move(region));
  join_at(span.end());
  join_at(span.start);
}

void Regions::remove(Span span) {
  split_at(span.start);
  split_at(span.end());
  by_start_.erase(by_start_.lower_bound(span.start), by_start_.lower_bound(span.end()));
}

void Regions::forget_code(Span span) {
  for (auto at = first_in(span); at != by_start_.end() && at->second.span.overlaps(span); ++at) {
    by_start_.at(at->first).code = nullptr;
  }
}

void Regions::note_executable(Span span) {
  for (Region region : within(span)) {
    region.may_execute = true;
    add(std::move(region));
  }
}

std::vector<Region> Regions::within(Span span) const {
  std::vector<Region> parts;
  for (auto at = first_in(span); at != by_start_.end() && at->second.span.overlaps(span); ++at) {
    Region& part = parts.emplace_back(at->second);
    const uint64_t start = std::max(part.span.start, span.start);
    part.file_offset += start - part.span.start;
    part.span = {start, std::min(part.span.end(), span.end()) - start};
  }
  return parts;
}

void Regions::split_at(uint64_t address) {
  const Region* whole = find(address);
  if (whole == nullptr || whole->span.start == address) return;
  Region upper = *whole;
  const uint64_t lower_size = address - whole->span.start;
  upper.span = {address, whole->span.size - lower_size};
  upper.file_offset += lower_size;
  by_start_.at(whole->span.start).span.size = lower_size;
  by_start_.emplace(address, std::move(upper));
}

// Keeps the map short, since finding room walks it.
void Regions::join_at(uint64_t address) {
  const auto upper = by_start_.find(address);
  if (upper == by_start_.end() || upper == by_start_.begin()) return;
  Region& lower = std::prev(upper)->second;
  if (lower.span.end() != address || lower.code || upper->second.code || lower.held ||
      upper->second.held || lower.sharing != upper->second.sharing ||
      lower.is_file != upper->second.is_file ||
      lower.has_huge_pages != upper->second.has_huge_pages ||
      lower.may_execute != upper->second.may_execute) {
    return;
  }
  lower.span.size += upper->second.span.size;
  by_start_.erase(upper);
}

Regions::Map::const_iterator Regions::first_in(Span span) const {
  auto found = by_start_.upper_bound(span.start);
  if (found != by_start_.begin() && std::prev(found)->second.span.contains(span.start))
    return --found;
  return found != by_start_.end() && span.contains(found->first) ? found : by_start_.end();
}

const Region* Regions::find(uint64_t address) const {
  const auto found = first_in({address, 1});
  return found == by_start_.end() ? nullptr : &found->second;
}

size_t Regions::count_holding(const void* held) const {
  return std::ranges::count(by_start_, held,
                            [](const auto& entry) { return entry.second.held.get(); });
}

bool Regions::has(Span span, Sharing sharing) const {
  for (auto at = first_in(span); at != by_start_.end() && at->second.span.overlaps(span); ++at) {
    if (at->second.sharing == sharing) return true;
  }
  return false;
}

std::optional<uint64_t> Regions::find_room(Span within, uint64_t size, uint64_t alignment) const {
  uint64_t top = within.end();
  for (auto above = by_start_.lower_bound(top);
       top >= within.start && top - within.start >= size;) {
    const uint64_t floor = above == by_start_.begin() ? 0 : std::prev(above)->second.span.end();
    const uint64_t start = broker::align_down(top - size, alignment);
    if (start >= std::max(floor, within.start)) return start;
    if (above == by_start_.begin()) break;
    top = (--above)->first;
  }
  return std::nullopt;
}

}  // namespace tandem::space
