// Gathers records into blocks, and compresses them.
#pragma once

#include <functional>
#include <memory>

#include "ghumvee/formats/recording/format.h"

struct ZSTD_CCtx_s;

namespace tandem::recording {

struct Block {
  uint32_t plain_bytes = 0;
  uint32_t flags = 0;
  Bytes frame;

  // As it goes before the frame in a file.
  [[nodiscard]] BlockHeader header(uint32_t number) const;
};

class Encoder {
 public:
  using Receiver = std::function<void(std::shared_ptr<const Block>)>;
  explicit Encoder(Receiver receiver);

  // Sets the size itself, and cuts a large payload into fragments.
  void add(FragmentHeader header, ByteView payload);
  void flush();

 private:
  Receiver receiver_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  Bytes plain_;
  Bytes compressed_;
  size_t used_ = 0;
  uint32_t flags_ = 0;
};

}  // namespace tandem::recording
