#include "ghumvee/formats/evidence/core_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "ghumvee/formats/evidence/core_writer.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::evidence {
namespace {

using broker::kPageBytes;

constexpr const char* kEndedEarly = "the process ended before its core file was written";

// The path goes through a stopped thread, because the process's first one may have exited.
std::string proc_path(const CoreSubject& subject, std::string_view file) {
  if (subject.threads.empty()) throw Error("a core file needs a thread");
  return fmt::format("/proc/{}/task/{}/{}", subject.pid, subject.threads.front().tid, file);
}

UniqueFd open_in_proc(const CoreSubject& subject, std::string_view file) {
  const std::string path = proc_path(subject, file);
  return UniqueFd(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path));
}

// A backtrace needs the stacks, and the loader's list of libraries, which lies in small mappings.
std::vector<CoreMapping> by_worth(std::vector<CoreMapping> mappings,
                                  const std::vector<CoreThread>& threads) {
  std::ranges::stable_sort(mappings, {}, [&threads](const CoreMapping& mapping) {
    const bool is_faulty_stack = mapping.span.contains(threads.front().registers.rsp);
    const bool is_stack = std::ranges::any_of(threads, [&mapping](const CoreThread& thread) {
      return mapping.span.contains(thread.registers.rsp);
    });
    return std::tuple(!is_faulty_stack, !is_stack, mapping.bytes_to_dump());
  });
  return mappings;
}

class MemoryCopier {
 public:
  MemoryCopier(int memory, int page_map, const CoreMappings& mappings, CoreWriter& writer)
      : memory_(memory), page_map_(page_map), mappings_(mappings), writer_(writer) {}

  // False if the file is full.
  bool copy(const CoreMapping& mapping) {
    if (!writer_.begin(mapping)) return false;
    const uint64_t end = mapping.span.start + mapping.bytes_to_dump();
    for (uint64_t batch = mapping.span.start; batch < end; batch += kBatchPages * kPageBytes) {
      const size_t pages = std::min(kBatchPages, (end - batch) / kPageBytes);
      find_pages_in_use(mapping, batch);
      for (size_t page = 0; page < pages; ++page) {
        if ((entries_[page] & kInUse) != 0 && !copy_page(batch + page * kPageBytes)) return false;
      }
    }
    writer_.end();
    return true;
  }

 private:
  static constexpr uint64_t kBatchPages = 512;
  static constexpr uint64_t kInUse = 3ULL << 62U;  // In the page map: present, or swapped out.

  // Pages that were never touched are left out, since reading one would make the kernel map it.
  void find_pages_in_use(const CoreMapping& mapping, uint64_t address) {
    entries_.fill(kInUse);
    if (!mapping.has_own_pages || !mapping.is_anonymous()) return;
    const auto offset = static_cast<off_t>(address / kPageBytes * sizeof(uint64_t));
    if (pread(page_map_, entries_.data(), sizeof entries_, offset) < 0) entries_.fill(kInUse);
  }

  bool copy_page(uint64_t address) {
    static constexpr std::array<std::byte, kPageBytes> kZeroes{};
    const ssize_t size = pread(memory_, page_.data(), page_.size(), static_cast<off_t>(address));
    if (size == 0) throw Error(kEndedEarly);
    if (size < 0) return true;  // Such as a page past the end of its file.
    mappings_.scrub(page_);
    return page_ == kZeroes || writer_.add(address, page_);
  }

  int memory_;
  int page_map_;
  const CoreMappings& mappings_;
  CoreWriter& writer_;
  std::array<uint64_t, kBatchPages> entries_{};
  std::array<std::byte, kPageBytes> page_{};
};

}  // namespace

CoreFile::CoreFile(CoreSubject subject)
    : subject_(std::move(subject)),
      memory_(open_in_proc(subject_, "mem")),
      mappings_(open_in_proc(subject_, "smaps")),
      page_map_(open(proc_path(subject_, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)),
      texts_{read_file(proc_path(subject_, "auxv")), read_file(proc_path(subject_, "cmdline")),
             read_file(proc_path(subject_, "comm"))} {}

CoreSummary CoreFile::write(const std::string& path, uint64_t limit) const {
  constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
  // O_EXCL refuses a symbolic link too, wherever it leads.
  const UniqueFd file(checked(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kOwnerOnly), "create " + path));
  try {
    checked(fchmod(file.get(), kOwnerOnly), "set the mode of " + path);
    return write_to(file.get(), limit);
  } catch (...) {
    unlink(path.c_str());
    throw;
  }
}

CoreSummary CoreFile::write_to(int fd, uint64_t limit) const {
  const CoreMappings mappings(read_all(mappings_.get()), subject_.is_secret);
  if (mappings.shown().empty()) throw Error(kEndedEarly);
  CoreWriter writer(fd, limit, core_notes(subject_, texts_, mappings));
  MemoryCopier copier(memory_.get(), page_map_.get(), mappings, writer);
  bool is_complete = true;
  for (const CoreMapping& mapping : by_worth(mappings.shown(), subject_.threads)) {
    is_complete = copier.copy(mapping) && is_complete;
  }
  return {writer.finish(), is_complete};
}

}  // namespace tandem::evidence
