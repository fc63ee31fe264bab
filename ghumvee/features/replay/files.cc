#include "ghumvee/features/replay/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/memory_file.h"
#include "ghumvee/platform/base/raised_limit.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::replay {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr size_t kMostNames = 8;

void copy_file(int from, const std::string& path) {
  const UniqueFd to(
      checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600),
              "write " + path));
  off_t offset = 0;
  while (checked(sendfile(to.get(), from, &offset, 1 << 30), "write " + path) > 0) {
  }
}

}  // namespace

std::string last_name(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1).substr(0, kMaxNameBytes);
  std::ranges::replace_if(
      name, [](char letter) { return letter <= ' ' || letter > '~' || letter == '\''; }, '_');
  return name.find_first_not_of('.') == std::string::npos ? "_" : name;
}

const Files::File& Files::at(uint32_t slot) const {
  const auto found = slots_.find(slot);
  if (found == slots_.end()) throw Error("the recording is damaged: it lacks a file that it names");
  return found->second;
}

void Files::add(const recording::FileNote& note) {
  if (note.slot >= recording::kFileSlots) throw Error("the recording is damaged: too many files");
  const std::string name = fmt::format("{}/{}", note.slot, last_name(note.path));
  UniqueFd content(checked(memfd_create(name.c_str(), MFD_CLOEXEC), "hold a file in memory"));
  slots_[note.slot] = {
      std::move(content), note.path, fmt::format("/memfd:{}", name), {last_name(note.path)}};
  write({note.slot, note.size, 0, {}});
}

void Files::write(const recording::FileDataNote& note) {
  const int file = fd(note.slot);
  const RaisedLimit any_offset(RLIMIT_FSIZE);
  resize_memory_file(file, note.size, "hold a file in memory");
  const auto offset = static_cast<off_t>(note.offset);
  // A sparse file stays sparse.
  const bool is_zeros = std::ranges::all_of(note.bytes, [](uint8_t byte) { return byte == 0; });
  if (is_zeros && fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                            std::ssize(note.bytes)) == 0) {
    return;
  }
  checked(pwrite(file, note.bytes.data(), note.bytes.size(), offset), "hold a file in memory");
}

std::string Files::proc_path(uint32_t slot) const {
  return fmt::format("/proc/{}/fd/{}", getpid(), fd(slot));
}

void Files::add_name(uint32_t slot, const std::string& path) {
  if (at(slot).names.size() < kMostNames) slots_[slot].names.insert(last_name(path));
}

int Files::open_mapped(std::string_view name) const {
  for (const auto& [slot, file] : slots_) {
    if (file.name_in_maps == name) return open(proc_path(slot).c_str(), O_RDONLY | O_CLOEXEC);
  }
  return -1;
}

void Files::export_code(std::string_view maps, const std::string& folder) const {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("make " + folder);
  for (const auto& [slot, file] : slots_) {
    if (maps.find(file.name_in_maps) == std::string_view::npos ||
        !image::ElfFile::open(file.content.get())) {
      continue;
    }
    for (const std::string& name : file.names)
      copy_file(file.content.get(), fmt::format("{}/{}", folder, name));
  }
}

}  // namespace tandem::replay
