#include "ghumvee/formats/evidence/core_writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"

namespace tandem::evidence {
namespace {

// Fewer zeroes than this become a hole in the file. More end the segment, so that a large and
// nearly empty heap does not use up the limit.
constexpr uint64_t kLargestHole = 16 * broker::kPageBytes;

}  // namespace

CoreWriter::CoreWriter(int fd, uint64_t limit, std::string_view notes) : fd_(fd), limit_(limit) {
  const uint64_t size = broker::align_up(sizeof(Elf64_Ehdr) + notes.size(), broker::kPageBytes);
  if (!has_room(size, 1)) {
    throw Error(fmt::format("a core file does not fit in {} bytes", limit));
  }
  end_ = size;
  segments_.push_back({PT_NOTE, 0, sizeof(Elf64_Ehdr), 0, 0, notes.size(), 0, sizeof(Elf64_Word)});
  put(sizeof(Elf64_Ehdr), std::as_bytes(std::span(notes)));
}

bool CoreWriter::begin(const CoreMapping& mapping) {
  // gdb would take a file's own bytes for a page of zeroes that the segment lacks.
  const uint64_t reserved = mapping.is_anonymous() ? 0 : mapping.bytes_to_dump();
  if (!has_room(reserved, 1)) return false;
  mapping_ = &mapping;
  start_segment(mapping.span.start);
  segments_.back().p_filesz = segments_.back().p_memsz = reserved;
  end_ += reserved;
  return true;
}

bool CoreWriter::add(uint64_t address, std::span<const std::byte> pages) {
  const uint64_t stored_end = segments_.back().p_vaddr + segments_.back().p_filesz;
  if (address >= stored_end) {
    const bool splits = address - stored_end > kLargestHole;
    const uint64_t growth = pages.size() + (splits ? 0 : address - stored_end);
    if (!has_room(growth, splits ? 1 : 0)) return false;
    if (splits) {
      segments_.back().p_memsz = address - segments_.back().p_vaddr;
      start_segment(address);
    }
    segments_.back().p_filesz += growth;
    segments_.back().p_memsz += growth;
    end_ += growth;
  }
  put(segments_.back().p_offset + address - segments_.back().p_vaddr, pages);
  return true;
}

void CoreWriter::end() {
  segments_.back().p_memsz = mapping_->span.end() - segments_.back().p_vaddr;
}

uint64_t CoreWriter::finish() {
  std::ranges::stable_sort(segments_, {}, &Elf64_Phdr::p_vaddr);
  Elf64_Ehdr header{};
  std::ranges::copy(std::string_view(ELFMAG), header.e_ident);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
  header.e_type = ET_CORE;
  header.e_machine = EM_X86_64;
  header.e_phoff = end_;
  header.e_ehsize = sizeof header;
  header.e_phentsize = sizeof(Elf64_Phdr);
  header.e_phnum = static_cast<Elf64_Half>(segments_.size());
  put(end_, std::as_bytes(std::span(segments_)));
  put(0, std::as_bytes(std::span(&header, 1)));
  return end_ + segments_.size() * sizeof(Elf64_Phdr);
}

bool CoreWriter::has_room(uint64_t bytes, size_t segments) const {
  segments += segments_.size();
  return segments < PN_XNUM && end_ + bytes + segments * sizeof(Elf64_Phdr) <= limit_;
}

void CoreWriter::start_segment(uint64_t address) {
  segments_.push_back({PT_LOAD, mapping_->permissions, end_, address, 0, 0, 0, broker::kPageBytes});
}

void CoreWriter::put(uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = checked(
        TEMP_FAILURE_RETRY(pwrite(fd_, bytes.data(), bytes.size(), offset)), "write the core file");
    offset += written;
    bytes = bytes.subspan(written);
  }
}

}  // namespace tandem::evidence
