// IP-MON's own ELF image, made ready to run at an address.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "broker/window.h"
#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

// The segments of a static position-independent image as they lie in memory at `base`, in whole
// pages, with its relative relocations applied.
Bytes flatten(ByteView elf, uint64_t base);

// Where things lie in a flattened image.
class ImageIndex {
 public:
  explicit ImageIndex(ByteView elf);

  // Throws if there is none.
  [[nodiscard]] uint64_t offset_of(std::string_view symbol) const;
  // Both in whole pages.
  [[nodiscard]] broker::Span code() const { return code_; }
  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  std::map<std::string, uint64_t, std::less<>> symbols_;
  broker::Span code_;
  uint64_t size_ = 0;
};

// For a single symbol.
inline uint64_t symbol_offset(ByteView elf, std::string_view name) {
  return ImageIndex(elf).offset_of(name);
}

}  // namespace tandem::image
