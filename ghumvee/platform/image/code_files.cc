// The cache of analysed files.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/code_file.h"
#include "ghumvee/platform/image/planner.h"
#include "ghumvee/platform/image/stub_writer.h"

namespace tandem::image {
namespace {

constexpr size_t kMaxCachedFiles = 512;
constexpr size_t kMaxCachedBytes = 256 << 20;

// A program can set a file's mtime back, but not its ctime.
using Version = std::array<int64_t, 7>;

std::optional<Version> version_of(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return Version{static_cast<int64_t>(status.st_dev),
                 static_cast<int64_t>(status.st_ino),
                 status.st_size,
                 status.st_mtim.tv_sec,
                 status.st_mtim.tv_nsec,
                 status.st_ctim.tv_sec,
                 status.st_ctim.tv_nsec};
}

void check(const Detour& detour) {
  for (const int position : {detour.buffer_arg, detour.length_arg}) {
    if (position >= 0 && position < kRegisterArguments) continue;
    throw Error(fmt::format("cannot detour {}: argument {} is not one of 0 to {}", detour.symbol,
                            position, kRegisterArguments - 1));
  }
}

}  // namespace

CodeFiles::CodeFiles(std::vector<Detour> detours, ExtraSites extras)
    : detours_(std::move(detours)), extras_(extras) {
  std::ranges::for_each(detours_, check);
}

std::shared_ptr<CodeFile> CodeFiles::analyse(int fd) {
  const auto version = version_of(fd);
  if (!version) return nullptr;
  const auto known = std::ranges::find(cache_, *version, &Entry::version);
  if (known != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, known);
    return known->file;
  }

  const auto elf = ElfFile::open(fd);
  auto code = elf ? Code::copy_from(*elf) : std::nullopt;
  if (!code) return nullptr;
  const size_t bytes = code->memory_bytes();
  auto file = std::make_shared<CodeFile>(
      std::make_unique<Planner>(std::move(*code), *elf, detours_, extras_));

  cache_.push_front({*version, file, bytes});
  cached_bytes_ += bytes;
  while (cache_.size() > kMaxCachedFiles ||
         (cached_bytes_ > kMaxCachedBytes && cache_.size() > 1)) {
    cached_bytes_ -= cache_.back().bytes;
    cache_.pop_back();
  }
  return file;
}

}  // namespace tandem::image
