// A wary view of an ELF file through libelf. What is damaged or too large reads as absent.
#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "ghumvee/platform/image/bytes.h"

struct Elf;

namespace tandem::image {

// A sparse file can claim any size at no cost.
inline constexpr uint64_t kMaxPartBytes = 512 << 20;

class ElfFile {
 public:
  struct Section {
    std::string_view name;
    size_t index = 0;
    Elf64_Shdr header{};
  };
  using SymbolVisitor = std::function<void(std::string_view name, const Elf64_Sym& symbol)>;

  // Empty unless it is an x86-64 program or library. A descriptor is read with pread and never
  // mapped, so a file that shrinks cannot raise SIGBUS. The source must outlive the view.
  static std::optional<ElfFile> open(int fd);
  static std::optional<ElfFile> open(ByteView image);

  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section(std::string_view name) const;

  // Fills all of `bytes` from an offset in the file, or fails.
  [[nodiscard]] bool read(uint64_t offset, std::span<uint8_t> bytes) const;

  // Up to `size` bytes at a virtual address: fewer if its segment ends first.
  [[nodiscard]] Bytes bytes_at(uint64_t address, uint64_t size) const;

  // The defined symbols of .dynsym and .symtab.
  void for_each_symbol(const SymbolVisitor& visit) const;
  // The names of those that other files must define.
  [[nodiscard]] std::set<std::string_view> imports() const;

 private:
  ElfFile(int fd, ByteView image) : fd_(fd), image_(image) {}
  bool read_headers();
  void for_each_entry(const SymbolVisitor& visit) const;
  [[nodiscard]] ByteView contents(size_t section_index) const;

  int fd_;
  ByteView image_;
  std::shared_ptr<Elf> elf_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Section> sections_;
};

}  // namespace tandem::image
