#include "ghumvee/formats/recording/block_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <zstd.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::recording {

BlockReader::BlockReader(UniqueFd fd, std::string name)
    : fd_(std::move(fd)), name_(std::move(name)), decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!decompressor_) throw Error("cannot start zstd");
  struct stat status {};
  if (fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;

  FileHeader header;
  const size_t size = read_up_to(&header, sizeof header);
  if (size == 0) throw Error(name_ + " is empty, and so not a recording of tandem's");
  if (size < sizeof header || header.magic != FileHeader{}.magic) {
    throw Error(name_ + " is not a recording of tandem's");
  }
  if (header.version == 0) damaged("its version is 0");
  if (header.version > kVersion) {
    throw Error(
        fmt::format("{} is a recording of version {}, but this tandem reads only version "
                    "{}; it needs a newer tandem",
                    name_, header.version, kVersion));
  }
}

size_t BlockReader::read_up_to(void* to, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t got = read(fd_.get(), static_cast<char*>(to) + done, size - done);
    if (got < 0 && errno == EINTR) continue;
    if (checked(got, "read " + name_) == 0) break;
    done += got;
  }
  offset_ += done;
  return done;
}

void BlockReader::damaged(std::string_view how) const {
  throw Error(fmt::format("{} is damaged in the block at byte {}: {}", name_, block_offset_, how));
}

std::optional<ByteView> BlockReader::next() {
  block_offset_ = offset_;
  BlockHeader header;
  if (read_up_to(&header, sizeof header) < sizeof header) return std::nullopt;
  if (header.checksum != header.expected_checksum()) damaged("its header has a wrong checksum");
  if (header.number != blocks_++) damaged("it is out of order");
  if (header.plain_bytes > kMaxBlockBytes ||
      header.stored_bytes > ZSTD_compressBound(kMaxBlockBytes)) {
    damaged("it is too large");
  }
  frame_.resize(header.stored_bytes);
  if (read_up_to(frame_.data(), frame_.size()) < frame_.size()) return std::nullopt;

  plain_.resize(header.plain_bytes);
  const size_t size = ZSTD_decompressDCtx(decompressor_.get(), plain_.data(), plain_.size(),
                                          frame_.data(), frame_.size());
  if (ZSTD_isError(size) != 0) damaged(fmt::format("zstd says: {}", ZSTD_getErrorName(size)));
  if (size != plain_.size()) damaged("it is shorter than its header says");
  return plain_;
}

void BlockReader::expect_end() {
  const uint64_t end = offset_;
  std::array<char, 4096> some{};
  const size_t size = read_up_to(some.data(), some.size());
  if (size == 0) return;
  const bool is_count_known = size_ || size < some.size();
  throw Error(fmt::format(
      "{} is damaged: the recording ends at byte {}, but {}{} more bytes follow", name_, end,
      is_count_known ? "" : "at least ", std::max(size_.value_or(0), offset_) - end));
}

uint32_t BlockReader::flags_ahead() const {
  if (!size_) return ~0U;
  uint32_t flags = 0;
  BlockHeader header;
  for (auto at = static_cast<off_t>(sizeof(FileHeader));
       pread(fd_.get(), &header, sizeof header, at) == sizeof header &&
       header.checksum == header.expected_checksum();
       at += static_cast<off_t>(sizeof header + header.stored_bytes)) {
    flags |= header.flags;
  }
  return flags;
}

std::optional<double> BlockReader::progress() const {
  if (!size_) return std::nullopt;
  return static_cast<double>(block_offset_) / static_cast<double>(std::max(*size_, offset_));
}

}  // namespace tandem::recording
