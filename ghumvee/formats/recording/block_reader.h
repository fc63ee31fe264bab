// The blocks of a recording, checked and decompressed.
#pragma once

#include <memory>
#include <optional>

#include "ghumvee/formats/recording/format.h"
#include "ghumvee/platform/base/unique_fd.h"

struct ZSTD_DCtx_s;

namespace tandem::recording {

// Everything here throws Error for a file that is damaged, foreign or too new.
class BlockReader {
 public:
  BlockReader(UniqueFd fd, std::string name);

  // Null where the file ends, which may be inside a block. Valid until the next call.
  std::optional<ByteView> next();
  // After the block with the last record.
  void expect_end();
  // Those of all blocks together. A pipe cannot tell, and has them all.
  [[nodiscard]] uint32_t flags_ahead() const;
  // From 0 to 1, or null for a pipe.
  [[nodiscard]] std::optional<double> progress() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[noreturn]] void damaged(std::string_view how) const;

 private:
  size_t read_up_to(void* to, size_t size);

  UniqueFd fd_;
  std::string name_;
  std::optional<uint64_t> size_;
  uint64_t offset_ = 0;
  uint64_t block_offset_ = 0;
  uint32_t blocks_ = 0;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  Bytes frame_;
  Bytes plain_;
};

}  // namespace tandem::recording
