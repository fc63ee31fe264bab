#include "ghumvee/platform/image/loadable.h"

#include <elf.h>
#include <gtest/gtest.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::image {
namespace {

// One segment at 0x1000, which holds a pointer and is followed by zeros.
struct TinyImage {
  Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    ET_DYN,
                    EM_X86_64,
                    EV_CURRENT,
                    0,
                    offsetof(TinyImage, segment),
                    offsetof(TinyImage, sections),
                    0,
                    sizeof header,
                    sizeof segment,
                    1,
                    sizeof(Elf64_Shdr),
                    4,
                    3};
  Elf64_Phdr segment{PT_LOAD, PF_R, offsetof(TinyImage, data), 0x1000, 0, sizeof data, 0x1001, 1};
  std::array<uint64_t, 2> data{42, 0};
  Elf64_Rela relocation{0x1008, R_X86_64_RELATIVE, 0x1000};
  Elf64_Sym symbol{1, STT_OBJECT, 0, 1, 0x1008, 8};
  std::array<char, 16> names{"\0pointer"};
  std::array<Elf64_Shdr, 4> sections{
      {{},
       {0, SHT_RELA, 0, 0, offsetof(TinyImage, relocation), sizeof relocation, 0, 0, 8, 24},
       {0, SHT_SYMTAB, 0, 0, offsetof(TinyImage, symbol), sizeof symbol, 3, 0, 8, 24},
       {0, SHT_STRTAB, 0, 0, offsetof(TinyImage, names), sizeof names, 0, 0, 1, 0}}};

  [[nodiscard]] ByteView bytes() const {
    return {reinterpret_cast<const uint8_t*>(this), sizeof *this};
  }
};

TEST(Loadable, LaysOutWholePagesAndRelocates) {
  const Bytes image = flatten(TinyImage{}.bytes(), 0x7000000);
  EXPECT_EQ(image.size(), 0x3000);
  EXPECT_EQ(load<uint64_t>(image, 0x1000), 42);
  EXPECT_EQ(load<uint64_t>(image, 0x1008), 0x7001000);
  EXPECT_EQ(load<uint64_t>(image, 0x1010), 0);
}

TEST(Loadable, FindsSymbols) {
  EXPECT_EQ(symbol_offset(TinyImage{}.bytes(), "pointer"), 0x1008);
  EXPECT_THROW(symbol_offset(TinyImage{}.bytes(), "point"), Error);
}

TEST(Loadable, RefusesWhatItCannotRelocate) {
  EXPECT_THROW(flatten(TinyImage{.relocation = {0x1008, R_X86_64_64, 0}}.bytes(), 0), Error);
  EXPECT_THROW(flatten(TinyImage{.relocation = {0x2ffc, R_X86_64_RELATIVE, 0}}.bytes(), 0), Error);
  EXPECT_THROW(flatten(TinyImage{}.bytes().first(100), 0), Error);
}

}  // namespace
}  // namespace tandem::image
