#include "ghumvee/platform/image/loadable.h"

#include <fmt/core.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::image {
namespace {

[[noreturn]] void reject(std::string_view reason) {
  throw Error(fmt::format("cannot load IP-MON's image: {}", reason));
}

ElfFile open_image(ByteView elf) {
  auto file = ElfFile::open(elf);
  if (!file || file->header().e_type != ET_DYN) reject("it is no position-independent ELF file");
  return *file;
}

Bytes lay_out(const ElfFile& file) {
  Bytes image;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_vaddr > kMaxPartBytes || segment.p_memsz > kMaxPartBytes ||
        segment.p_filesz > segment.p_memsz) {
      reject("a segment has an impossible size");
    }
    const uint64_t end = broker::align_up(segment.p_vaddr + segment.p_memsz, broker::kPageBytes);
    image.resize(std::max(image.size(), end));
    if (!file.read(segment.p_offset, std::span(image).subspan(segment.p_vaddr, segment.p_filesz))) {
      reject("it is truncated");
    }
  }
  return image;
}

void relocate(Bytes& image, ByteView table, uint64_t base) {
  for (size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Rela)) {
    const auto relocation = load<Elf64_Rela>(table, offset);
    const uint32_t type = ELF64_R_TYPE(relocation.r_info);
    if (type == R_X86_64_NONE) continue;
    if (type != R_X86_64_RELATIVE) reject(fmt::format("it has a relocation of type {}", type));
    if (!store(image, relocation.r_offset, base + relocation.r_addend)) {
      reject("a relocation lies outside it");
    }
  }
}

}  // namespace

Bytes flatten(ByteView elf, uint64_t base) {
  const ElfFile file = open_image(elf);
  Bytes image = lay_out(file);
  for (const ElfFile::Section& section : file.sections()) {
    const Elf64_Shdr& header = section.header;
    if (header.sh_type == SHT_RELR || header.sh_type == SHT_REL) {
      reject("its relocations are not in RELA form");
    }
    if (header.sh_type != SHT_RELA) continue;
    if (header.sh_size > elf.size()) reject("it is truncated");
    Bytes table(header.sh_size);
    if (!file.read(header.sh_offset, table)) reject("it is truncated");
    relocate(image, table, base);
  }
  return image;
}

ImageIndex::ImageIndex(ByteView elf) {
  const ElfFile file = open_image(elf);
  file.for_each_symbol([this](std::string_view name, const Elf64_Sym& symbol) {
    symbols_.emplace(name, symbol.st_value);
  });
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const uint64_t start = broker::align_down(segment.p_vaddr, broker::kPageBytes);
    const uint64_t end = broker::align_up(segment.p_vaddr + segment.p_memsz, broker::kPageBytes);
    size_ = std::max(size_, end);
    if ((segment.p_flags & PF_X) != 0) code_ = {start, end - start};
  }
}

uint64_t ImageIndex::offset_of(std::string_view symbol) const {
  const auto found = symbols_.find(symbol);
  if (found == symbols_.end()) reject(fmt::format("it has no symbol {}", symbol));
  return found->second;
}

}  // namespace tandem::image
