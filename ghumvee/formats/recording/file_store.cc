#include "ghumvee/formats/recording/file_store.h"

#include <fcntl.h>

#include <algorithm>

#include "ghumvee/formats/recording/codec.h"
#include "ghumvee/formats/recording/notes.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::recording {
namespace {

// A data file up to this size is read at once, before the program can change it. Others are left
// to the recorder's thread.
constexpr off_t kSmallFileBytes = 16 << 20;
constexpr uint64_t kChunkBytes = 128 << 10;

bool is_same_file(const struct stat& left, const struct stat& right) {
  return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

bool operator==(const timespec& left, const timespec& right) {
  return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

bool has_same_content(const struct stat& left, const struct stat& right) {
  return is_same_file(left, right) && left.st_size == right.st_size &&
         left.st_mtim == right.st_mtim;
}

struct stat status_of(int fd) {
  struct stat status {};
  checked(fstat(fd, &status), "inspect a mapped file");
  return status;
}

// A copy of the program's descriptor would keep its locks, and may not be open for reading.
UniqueFd reopen(int fd) {
  return UniqueFd(checked(open(link_to(fd).c_str(), O_RDONLY | O_CLOEXEC), "read a mapped file"));
}

template <typename Use>
void for_each_chunk(int fd, FileDataNote chunk, uint64_t end, Use use) {
  do {
    chunk.bytes.resize(std::min(kChunkBytes, end - chunk.offset));
    chunk.bytes.resize(
        checked(pread(fd, chunk.bytes.data(), chunk.bytes.size(), static_cast<off_t>(chunk.offset)),
                "read a mapped file"));
    use(packed(chunk));
    chunk.offset += kChunkBytes;
  } while (chunk.offset < end);
}

}  // namespace

std::optional<uint32_t> FileStore::store(int fd, bool is_code) {
  const struct stat version = status_of(fd);
  if (!S_ISREG(version.st_mode)) return std::nullopt;
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return has_same_content(entry.version, version) && entry.version.st_ctim == version.st_ctim;
  });
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return known->slot;
  }

  const uint32_t slot = entries_.size() < kFileSlots ? entries_.size() : entries_.back().slot;
  if (entries_.size() == kFileSlots) entries_.pop_back();
  entries_.push_front({version, slot});
  const auto size = static_cast<uint64_t>(version.st_size);
  const std::string path = read_link(link_to(fd));
  recorder_.post_record({.type = Type::File}, packed(FileNote{slot, size, path}));

  const FileDataNote first{slot, size, 0, {}};
  const auto file = std::make_shared<UniqueFd>(reopen(fd));
  if (!is_code && version.st_size <= kSmallFileBytes) {
    for_each_chunk(file->get(), first, size, [&](Bytes chunk) {
      recorder_.post_record({.type = Type::FileData}, std::move(chunk));
    });
    return slot;
  }
  recorder_.post({.write = [=](Encoder& encoder) {
    for_each_chunk(file->get(), first, size,
                   [&](const Bytes& chunk) { encoder.add({.type = Type::FileData}, chunk); });
    if (!has_same_content(version, status_of(file->get()))) {
      throw Error(path + " changed while it was copied");
    }
  }});
  return slot;
}

bool FileStore::holds(const struct stat& file) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return is_same_file(entry.version, file); });
}

void FileStore::note_change(int fd, broker::Span changed, const std::shared_ptr<Tap>& after) {
  const struct stat now = status_of(fd);
  const UniqueFd file = reopen(fd);
  for (Entry& entry : entries_) {
    if (!is_same_file(entry.version, now)) continue;
    entry.version = now;
    for_each_chunk(file.get(), {entry.slot, static_cast<uint64_t>(now.st_size), changed.start, {}},
                   changed.end(), [&](Bytes chunk) {
                     recorder_.post_record({.type = Type::FileData}, std::move(chunk), after);
                   });
  }
}

}  // namespace tandem::recording
