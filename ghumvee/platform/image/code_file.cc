#include "ghumvee/platform/image/code_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <list>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/planned_file.h"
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

struct CodeFiles::Cache {
  struct Entry {
    Version version;
    std::shared_ptr<CodeFile> file;
    size_t bytes;
  };

  std::shared_ptr<CodeFile> find(const Version& version) {
    const auto found = std::ranges::find(entries, version, &Entry::version);
    if (found == entries.end()) return nullptr;
    entries.splice(entries.begin(), entries, found);
    return found->file;
  }

  void add(Entry entry) {
    bytes += entry.bytes;
    entries.push_front(std::move(entry));
    while (entries.size() > kMaxCachedFiles || (bytes > kMaxCachedBytes && entries.size() > 1)) {
      bytes -= entries.back().bytes;
      entries.pop_back();
    }
  }

  std::vector<Detour> detours;
  Synchronisation synchronisation = Synchronisation::Keep;
  std::list<Entry> entries;  // The most recently used comes first.
  size_t bytes = 0;
};

CodeFiles::CodeFiles(std::vector<Detour> detours, Synchronisation synchronisation)
    : cache_(std::make_unique<Cache>()) {
  std::ranges::for_each(detours, check);
  cache_->detours = std::move(detours);
  cache_->synchronisation = synchronisation;
}

CodeFiles::~CodeFiles() = default;

std::shared_ptr<CodeFile> CodeFiles::analyse(int fd) {
  const auto version = version_of(fd);
  if (!version) return nullptr;
  if (auto known = cache_->find(*version)) return known;

  const auto elf = ElfFile::open(fd);
  auto code = elf ? Code::copy_from(*elf) : std::nullopt;
  if (!code) return nullptr;
  const size_t bytes = code->memory_bytes();
  auto file = std::make_shared<PlannedFile>(
      Planner(std::move(*code), *elf, cache_->detours, cache_->synchronisation));
  cache_->add({*version, file, bytes});
  return file;
}

}  // namespace tandem::image
