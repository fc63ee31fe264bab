// Which addresses are in use, and for what. They are portable, so one map serves all replicas.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "broker/window.h"
#include "ghumvee/platform/image/code_file.h"

namespace tandem::space {

using broker::Span;

enum class Sharing : uint8_t { Private, Anonymous, File };

struct Region {
  Span span;
  Sharing sharing = Sharing::Private;
  std::shared_ptr<image::CodeFile> code = nullptr;
  uint64_t file_offset = 0;  // Of code, or of what is held.
  bool is_file = false;
  bool has_huge_pages = false;
  bool may_execute = false;  // It is executable, or has been.
  std::shared_ptr<void> held =
      nullptr;  // By a feature, for as long as any process has this mapped.
};

class Regions {
 public:
  // In place of whatever was there.
  void add(Region region);
  void remove(Span span);
  void forget_code(Span span);
  void note_executable(Span span);

  [[nodiscard]] const Region* find(uint64_t address) const;
  [[nodiscard]] bool is_free(Span span) const { return first_in(span) == by_start_.end(); }
  [[nodiscard]] size_t count_holding(const void* held) const;
  [[nodiscard]] bool has(Span span, Sharing sharing) const;
  // The regions that overlap `span`, cut to it.
  [[nodiscard]] std::vector<Region> within(Span span) const;
  // The highest place that fits.
  [[nodiscard]] std::optional<uint64_t> find_room(Span within, uint64_t size,
                                                  uint64_t alignment) const;

 private:
  using Map = std::map<uint64_t, Region>;

  [[nodiscard]] Map::const_iterator first_in(Span span) const;
  void split_at(uint64_t address);
  void join_at(uint64_t address);

  Map by_start_;
};

}  // namespace tandem::space
