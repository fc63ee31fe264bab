#include "ghumvee/formats/recording/encoder.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "ghumvee/platform/base/error.h"

namespace tandem::recording {
namespace {

constexpr size_t kUsualBlockBytes = 256 << 10;
constexpr size_t kLargestBlockBytes = kUsualBlockBytes + sizeof(FragmentHeader) + kMaxFragmentBytes;
static_assert(kLargestBlockBytes <= kMaxBlockBytes);

// The recorder shares the machine with the service, so speed counts for more than size.
constexpr int kLevel = -1;

}  // namespace

BlockHeader Block::header(uint32_t number) const {
  BlockHeader header{number, static_cast<uint32_t>(frame.size()), plain_bytes, flags};
  header.checksum = header.expected_checksum();
  return header;
}

Encoder::Encoder(Receiver receiver)
    : receiver_(std::move(receiver)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      plain_(kLargestBlockBytes),
      compressed_(ZSTD_compressBound(kLargestBlockBytes)) {
  if (!compressor_) throw Error("cannot start zstd");
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

void Encoder::add(FragmentHeader header, ByteView payload) {
  const uint8_t flags = header.flags;
  do {
    const ByteView part = payload.first(std::min(payload.size(), kMaxFragmentBytes));
    payload = payload.subspan(part.size());
    header.size = part.size();
    header.flags = payload.empty() ? flags : flags | broker::kMoreFragments;
    std::memcpy(&plain_[used_], &header, sizeof header);
    std::ranges::copy(part, plain_.data() + used_ + sizeof header);
    used_ += sizeof header + part.size();
    if (header.type == Type::Divergence || header.type == Type::Handover)
      flags_ |= kHoldsDivergence;
    if (used_ >= kUsualBlockBytes) flush();
  } while (!payload.empty());
}

void Encoder::flush() {
  if (used_ == 0) return;
  const size_t size = ZSTD_compress2(compressor_.get(), compressed_.data(), compressed_.size(),
                                     plain_.data(), used_);
  if (ZSTD_isError(size) != 0) throw Error(std::string("zstd: ") + ZSTD_getErrorName(size));
  receiver_(std::make_shared<const Block>(Block{static_cast<uint32_t>(std::exchange(used_, 0)),
                                                std::exchange(flags_, 0),
                                                {compressed_.data(), compressed_.data() + size}}));
}

}  // namespace tandem::recording
