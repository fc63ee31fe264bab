#include "ghumvee/features/masking/stand_ins.h"

#include <algorithm>
#include <cstring>

#include "ghumvee/platform/base/random.h"

namespace tandem::masking {
namespace {

// A write may fail, and a pipe may be closed unread. Past this, the oldest are given up.
constexpr size_t kMostCost = 64 << 20;

// Each has room for a key, and takes in all of any address that it touches.
std::vector<broker::Span> differing_parts(std::span<const Text> texts) {
  const size_t size = texts[0].bytes.size();
  std::vector<broker::Span> parts;
  for (size_t at = 0; at < size; ++at) {
    if (!differ_at(texts, at)) continue;
    const size_t word = std::min(at - at % StandIns::kKeyBytes, size - StandIns::kKeyBytes);
    broker::Span part{word, StandIns::kKeyBytes};
    if (const std::optional<Address> address = address_around(texts, at)) part = address->part;
    at = part.end() - 1;
    for (; !parts.empty() && part.start < parts.back().end(); parts.pop_back()) {
      const uint64_t start = std::min(part.start, parts.back().start);
      part = {start, part.end() - start};
    }
    parts.push_back(part);
  }
  return parts;
}

}  // namespace

bool StandIns::hide(std::span<Text> texts, FileIdentity pipe) {
  if (!have_one_size(texts) || texts[0].bytes.size() < kKeyBytes) return false;
  for (const broker::Span part : differing_parts(texts)) add(texts, part, pipe);
  while (cost_ > kMostCost) remove(by_age_.begin());
  return true;
}

void StandIns::add(std::span<Text> texts, broker::Span part, FileIdentity pipe) {
  StandIn& stand_in = by_age_.emplace_back(StandIn{pipe, random_word(), {}});
  for (Text& text : texts) {
    const std::span<std::byte> bytes = std::span(text.bytes).subspan(part.start, part.size);
    stand_in.forms.push_back({text.window, {bytes.begin(), bytes.end()}});
    std::ranges::fill(bytes, std::byte{0});
    std::memcpy(bytes.data(), &stand_in.key, kKeyBytes);
  }
  by_key_[stand_in.key] = std::prev(by_age_.end());
  cost_ += stand_in.cost();
  if (++counts_[pipe] == 1) watcher_(pipe, true);
}

std::vector<OwnBytes> StandIns::find(std::span<const std::byte> read, FileIdentity pipe,
                                     bool consumes,
                                     const std::function<std::vector<std::byte>()>& peek) {
  std::vector<OwnBytes> found;
  size_t at = 0;
  const auto take_next = [&](Entry entry) {
    found.push_back(take(entry, at, read.size() - at, consumes));
    at += found.back().forms.front().bytes.size();
  };
  if (const auto begun = begun_.find(pipe); begun != begun_.end()) take_next(begun->second);

  std::optional<std::vector<std::byte>> following;
  while (at < read.size() && counts_.contains(pipe)) {
    uint64_t key = 0;
    const size_t here = std::min(kKeyBytes, read.size() - at);
    std::memcpy(&key, &read[at], here);
    if (here < kKeyBytes) {
      if (!following) following = consumes ? peek() : std::vector<std::byte>();
      if (following->size() < kKeyBytes - here) break;
      std::memcpy(reinterpret_cast<std::byte*>(&key) + here, following->data(), kKeyBytes - here);
    }
    const auto known = by_key_.find(key);
    if (known != by_key_.end() && known->second->pipe == pipe) {
      take_next(known->second);
    } else {
      ++at;
    }
  }
  return found;
}

OwnBytes StandIns::take(Entry entry, size_t offset, size_t room, bool consumes) {
  const size_t size = std::min(room, entry->size() - entry->consumed);
  OwnBytes own{offset, {}};
  for (const Text& form : entry->forms) {
    const auto bytes = std::span(form.bytes).subspan(entry->consumed, size);
    own.forms.push_back({form.window, {bytes.begin(), bytes.end()}});
  }
  if (!consumes) return own;
  entry->consumed += size;
  begun_[entry->pipe] = entry;
  if (entry->consumed == entry->size()) remove(entry);
  return own;
}

void StandIns::remove(Entry entry) {
  const FileIdentity pipe = entry->pipe;
  if (entry->consumed != 0) begun_.erase(pipe);
  cost_ -= entry->cost();
  by_key_.erase(entry->key);
  by_age_.erase(entry);
  if (--counts_.at(pipe) != 0) return;
  counts_.erase(pipe);
  watcher_(pipe, false);
}

}  // namespace tandem::masking
