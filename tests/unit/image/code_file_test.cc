#include "ghumvee/platform/image/code_file.h"

#include <elf.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::image {
namespace {

constexpr uint64_t kBase = 0x7f0000000000;
constexpr uint64_t kStubs = kBase - (1 << 20);

// It is small, and has calls, rdtsc and cpuid.
const Bytes& loader() {
  static const Bytes kBytes = [] {
    std::ifstream file("/lib64/ld-linux-x86-64.so.2", std::ios::binary);
    return Bytes(std::istreambuf_iterator<char>(file), {});
  }();
  return kBytes;
}

Placement whole_loader(uint64_t base = kBase) { return {{base, loader().size()}, 0}; }

UniqueFd file_with(const Bytes& bytes) {
  UniqueFd fd(memfd_create("code", 0));
  EXPECT_EQ(pwrite(fd.get(), bytes.data(), bytes.size(), 0), bytes.size());
  return fd;
}

const std::vector<uint64_t>& possible_syscalls() {
  static const auto kSites = [] {
    std::vector<uint64_t> sites;
    for (size_t i = 0; i < loader().size(); ++i) {
      if (load<uint16_t>(loader(), i) == 0x050f) sites.push_back(kBase + i);
    }
    return sites;
  }();
  return kSites;
}

std::vector<Patch> all_patches(CodeFile& file) {
  std::vector<Patch> patches = file.rewrite_inputs(whole_loader(), kStubs, Gadgets::Remove).patches;
  for (const uint64_t site : possible_syscalls()) {
    const auto rewrite = file.rewrite_syscall(whole_loader(), site, kStubs);
    if (rewrite) patches.insert(patches.end(), rewrite->patches.begin(), rewrite->patches.end());
  }
  return patches;
}

class CodeFileTest : public testing::Test {
 protected:
  CodeFiles files{config::default_detours()};
  UniqueFd fd = file_with(loader());
};

TEST_F(CodeFileTest, IsAnalysedOnceUntilItChanges) {
  const auto first = files.analyse(fd.get());
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(files.analyse(fd.get()), first);
  EXPECT_EQ(lseek(fd.get(), 0, SEEK_CUR), 0);
  ASSERT_EQ(ftruncate(fd.get(), static_cast<off_t>(loader().size() + 1)), 0);
  EXPECT_NE(files.analyse(fd.get()), first);
}

TEST_F(CodeFileTest, LeavesTheCacheWhenOthersCrowdItOut) {
  const std::weak_ptr<CodeFile> first = files.analyse(fd.get());
  Bytes no_code(loader().begin(), loader().begin() + sizeof(Elf64_Ehdr));
  store(no_code, offsetof(Elf64_Ehdr, e_phnum), Elf64_Half{0});
  for (int i = 0; i < 500; ++i) ASSERT_NE(files.analyse(file_with(no_code).get()), nullptr);
  EXPECT_FALSE(first.expired());
  for (int i = 0; i < 100; ++i) files.analyse(file_with(no_code).get());
  EXPECT_TRUE(first.expired());
}

TEST_F(CodeFileTest, OutlivesTheTruncationOfItsFile) {
  const auto file = files.analyse(fd.get());
  ASSERT_EQ(ftruncate(fd.get(), 0), 0);
  EXPECT_EQ(all_patches(*file).size(),
            all_patches(*files.analyse(file_with(loader()).get())).size());
}

TEST_F(CodeFileTest, NeedsNoSectionHeaders) {
  Bytes bytes = loader();
  store(bytes, offsetof(Elf64_Ehdr, e_shoff), Elf64_Off{0});
  store(bytes, offsetof(Elf64_Ehdr, e_shnum), Elf64_Half{0});
  const size_t patches = all_patches(*files.analyse(fd.get())).size();
  EXPECT_GT(patches, 50);
  EXPECT_EQ(all_patches(*files.analyse(file_with(bytes).get())).size(), patches);
}

TEST_F(CodeFileTest, GivesEveryReplicaTheSameBytes) {
  constexpr uint64_t kShift = 5ULL << 32;
  const auto file = files.analyse(fd.get());
  const Rewrite here = file->rewrite_inputs(whole_loader(), kStubs, Gadgets::Remove);
  const Rewrite there =
      file->rewrite_inputs(whole_loader(kBase + kShift), kStubs + kShift, Gadgets::Remove);
  EXPECT_EQ(here.stubs, there.stubs);
  EXPECT_TRUE(std::ranges::equal(here.patches, there.patches, {}, &Patch::bytes, &Patch::bytes));
  EXPECT_EQ(file->rewrite_inputs(whole_loader(), kBase + 1000, Gadgets::Remove).stubs.size(),
            here.stubs.size());
}

TEST_F(CodeFileTest, RefusesStubsThatAreOutOfReach) {
  EXPECT_THROW((void)files.analyse(fd.get())->rewrite_inputs(whole_loader(), 0, Gadgets::Remove),
               Error);
}

TEST_F(CodeFileTest, IsNullForAnythingElse) {
  Bytes arm = loader();
  store(arm, offsetof(Elf64_Ehdr, e_machine), Elf64_Half{EM_AARCH64});
  const Bytes cut_short(loader().begin(), loader().begin() + 10000);
  for (const Bytes& bytes : {Bytes{}, Bytes{'#', '!'}, arm, cut_short}) {
    EXPECT_EQ(files.analyse(file_with(bytes).get()), nullptr);
  }
  EXPECT_EQ(files.analyse(UniqueFd(open("/dev/zero", O_RDONLY)).get()), nullptr);
  EXPECT_EQ(files.analyse(-1), nullptr);
}

// Damage is spread evenly over the parts of the file, so that the small tables get their share.
Bytes mutated_loader(std::mt19937_64& random) {
  const auto elf = ElfFile::open(loader());
  std::vector<broker::Span> parts{{0, 64},
                                  {elf->header().e_phoff, elf->segments().size() * 56},
                                  {elf->header().e_shoff, elf->sections().size() * 64}};
  for (const char* name : {".text", ".eh_frame", ".dynsym", ".dynstr", ".shstrtab"}) {
    parts.push_back({elf->section(name)->header.sh_offset, elf->section(name)->header.sh_size});
  }
  Bytes bytes = loader();
  const broker::Span part = parts[random() % parts.size()];
  for (size_t count = 1 + random() % (1 + part.size / 64); count > 0; --count) {
    const uint64_t offset = part.start + random() % part.size;
    switch (random() % 4) {
      case 0: store(bytes, offset, static_cast<uint8_t>(random())); break;
      case 1: store(bytes, offset & ~7, random() >> random() % 64); break;
      case 2: store(bytes, offset & ~7, -(random() % 64)); break;
      default: store(bytes, offset, uint16_t{0x310f}); break;
    }
  }
  if (random() % 8 == 0) bytes.resize(random() % bytes.size());
  return bytes;
}

TEST_F(CodeFileTest, KeepsPatchesApartAndInsideWhateverTheDamage) {
  constexpr uint64_t kSeeds = 400;
  size_t accepted = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    std::mt19937_64 random(seed);
    const auto file = files.analyse(file_with(mutated_loader(random)).get());
    if (!file) continue;
    ++accepted;
    std::vector<Patch> patches = all_patches(*file);
    std::ranges::sort(patches, {}, &Patch::address);
    uint64_t first_free = kBase;
    for (const Patch& patch : patches) {
      ASSERT_GE(patch.address, first_free) << "seed " << seed;
      first_free = patch.address + patch.bytes.size();
    }
    ASSERT_LE(first_free, whole_loader().span.end()) << "seed " << seed;
  }
  EXPECT_GT(accepted, kSeeds / 2);
}

}  // namespace
}  // namespace tandem::image
