#include "ghumvee/platform/image/elf_file.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace tandem::image {
namespace {

bool is_x86_64_image(const Elf64_Ehdr& header) {
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
         header.e_machine == EM_X86_64 && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

// libelf allocates for each header, and extended numbering allows billions of them.
bool has_extended_numbering(const Elf64_Ehdr& header) {
  return header.e_phnum == PN_XNUM || (header.e_shnum == 0 && header.e_shoff != 0);
}

std::string_view string_at(ByteView table, uint64_t offset) {
  constexpr size_t kMaxNameBytes = 1024;
  if (offset >= table.size()) return {};
  const auto* text = reinterpret_cast<const char*>(&table[offset]);
  return {text, strnlen(text, std::min(table.size() - offset, kMaxNameBytes))};
}

}  // namespace

std::optional<ElfFile> ElfFile::open(int fd) {
  ElfFile file(fd, {});
  if (!file.read_headers()) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::open(ByteView image) {
  ElfFile file(-1, image);
  if (!file.read_headers()) return std::nullopt;
  return file;
}

bool ElfFile::read_headers() {
  if (!read(0, {reinterpret_cast<uint8_t*>(&header_), sizeof header_})) return false;
  if (!is_x86_64_image(header_) || has_extended_numbering(header_)) return false;

  elf_version(EV_CURRENT);
  // libelf wants a writable image, but only reads it.
  auto* image = reinterpret_cast<char*>(const_cast<uint8_t*>(image_.data()));
  elf_.reset(fd_ >= 0 ? elf_begin(fd_, ELF_C_READ, nullptr) : elf_memory(image, image_.size()),
             elf_end);
  if (!elf_) return false;

  segments_.resize(header_.e_phnum);
  for (int i = 0; i < header_.e_phnum; ++i) {
    if (gelf_getphdr(elf_.get(), i, &segments_[i]) == nullptr) return false;
  }
  for (size_t i = 0; i < header_.e_shnum; ++i) {
    Elf64_Shdr header;
    if (gelf_getshdr(elf_getscn(elf_.get(), i), &header) == nullptr) break;
    sections_.push_back({{}, i, header});
  }
  const ByteView names = contents(header_.e_shstrndx);
  for (Section& section : sections_) section.name = string_at(names, section.header.sh_name);
  return true;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

ByteView ElfFile::contents(size_t section_index) const {
  if (section_index >= sections_.size()) return {};
  if (sections_[section_index].header.sh_size > kMaxPartBytes) return {};
  const Elf_Data* data = elf_rawdata(elf_getscn(elf_.get(), section_index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

bool ElfFile::read(uint64_t offset, std::span<uint8_t> bytes) const {
  if (fd_ < 0) {
    if (offset > image_.size() || bytes.size() > image_.size() - offset) return false;
    std::copy_n(image_.data() + offset, bytes.size(), bytes.data());
    return true;
  }
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(fd_, bytes.data(), bytes.size(), offset));
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
}

Bytes ElfFile::bytes_at(uint64_t address, uint64_t size) const {
  for (const Elf64_Phdr& segment : segments_) {
    const uint64_t skipped = address - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz) continue;
    size = std::min(size, segment.p_filesz - skipped);
    if (size > kMaxPartBytes) return {};
    Bytes bytes(size);
    if (!read(segment.p_offset + skipped, bytes)) return {};
    return bytes;
  }
  return {};
}

void ElfFile::for_each_symbol(const SymbolVisitor& visit) const {
  for_each_entry([&visit](std::string_view name, const Elf64_Sym& symbol) {
    if (symbol.st_shndx != SHN_UNDEF) visit(name, symbol);
  });
}

std::set<std::string_view> ElfFile::imports() const {
  std::set<std::string_view> names;
  for_each_entry([&names](std::string_view name, const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF) names.insert(name);
  });
  return names;
}

void ElfFile::for_each_entry(const SymbolVisitor& visit) const {
  for (const uint32_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const auto table = std::ranges::find_if(
        sections_, [&](const Section& section) { return section.header.sh_type == type; });
    if (table == sections_.end()) continue;
    const ByteView symbols = contents(table->index);
    const ByteView names = contents(table->header.sh_link);
    for (size_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
      const auto symbol = load<Elf64_Sym>(symbols, offset);
      visit(string_at(names, symbol.st_name), symbol);
    }
  }
}

}  // namespace tandem::image
