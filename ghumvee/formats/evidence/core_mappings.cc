#include "ghumvee/formats/evidence/core_mappings.h"

#include <algorithm>
#include <cstring>

namespace tandem::evidence {
namespace {

void take_detail(CoreMapping& mapping, std::string_view line) {
  if (line.starts_with("Anonymous:") || line.starts_with("Swap:")) {
    mapping.has_own_pages = mapping.has_own_pages || !line.ends_with(" 0 kB");
  } else if (line.starts_with("VmFlags:")) {
    const auto has = [line](std::string_view flag) { return line.find(flag) != line.npos; };
    mapping.permissions =
        (has(" rd") ? PF_R : 0) | (has(" wr") ? PF_W : 0) | (has(" ex") ? PF_X : 0);
    mapping.forbids_dump = has(" dd") || has(" io");
  }
}

}  // namespace

uint64_t CoreMapping::bytes_to_dump() const {
  if (forbids_dump) return 0;
  // Shared anonymous memory and memfds pass for deleted files.
  if (has_own_pages || name == "[vdso]" || name.ends_with(" (deleted)")) return span.size;
  // The first page of a library holds its build id.
  return !is_anonymous() && file_offset == 0 ? broker::kPageBytes : 0;
}

CoreMappings::CoreMappings(std::string_view smaps,
                           const std::function<bool(broker::Span)>& is_secret) {
  std::vector<CoreMapping> all;
  for (const std::string_view line : tracee::lines_of(smaps)) {
    if (const auto heading = tracee::parse_maps_line(line)) {
      all.push_back({*heading});
    } else if (!all.empty()) {
      take_detail(all.back(), line);
    }
  }
  for (CoreMapping& mapping : all) {
    if (is_secret && is_secret(mapping.span)) {
      secrets_.push_back(mapping.span);
    } else {
      shown_.push_back(std::move(mapping));
    }
  }
}

void CoreMappings::scrub(std::span<std::byte> words) const {
  if (secrets_.empty()) return;
  for (size_t at = 0; at + sizeof(uint64_t) <= words.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &words[at], sizeof word);
    if (word < secrets_.front().start || word > secrets_.back().end()) continue;
    const auto secret = std::ranges::lower_bound(secrets_, word, {}, &broker::Span::end);
    if (word >= secret->start) std::memset(&words[at], 0, sizeof word);
  }
}

}  // namespace tandem::evidence
