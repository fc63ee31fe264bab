#include "ghumvee/platform/image/vdso.h"

#include <dwarf.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "broker/window.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/elf_file.h"
#include "ghumvee/platform/image/stub_writer.h"

namespace tandem::image {
namespace {

// The vDSO is linked at address 0 and mapped whole, so its addresses are offsets too.
ByteView real_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* start = reinterpret_cast<const uint8_t*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return {};
  const auto header = load<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)}, 0);
  return {start, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};
}

// The name of each function by its offset, without the prefix that one of its aliases has.
std::map<uint64_t, std::string_view> exported_functions(const ElfFile& file) {
  constexpr std::string_view kPrefix = "__vdso_";
  std::map<uint64_t, std::string_view> functions;
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    functions[symbol.st_value] = name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0);
  });
  return functions;
}

std::optional<uint32_t> call_named(std::string_view name) {
  static const std::map<std::string_view, uint32_t> kCalls{{"clock_gettime", SYS_clock_gettime},
                                                           {"clock_getres", SYS_clock_getres},
                                                           {"gettimeofday", SYS_gettimeofday},
                                                           {"time", SYS_time},
                                                           {"getcpu", SYS_getcpu}};
  const auto call = kCalls.find(name);
  return call == kCalls.end() ? std::nullopt : std::optional(call->second);
}

void erase_code(const ElfFile& file, Bytes& image) {
  for (const ElfFile::Section& section : file.sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
    std::ranges::fill(std::span(image).subspan(section.header.sh_offset, section.header.sh_size),
                      kInt3);
  }
}

// An index with one entry, and that entry: nowhere in the code is anything but the return address
// on the stack. Profilers and crash handlers unwind through it.
broker::Span append_unwind_table(Bytes& image) {
  image.resize(broker::align_up(image.size(), sizeof(uint64_t)), kInt3);
  const auto start = static_cast<int32_t>(image.size());
  const auto words = [&image](std::initializer_list<int32_t> values) {
    for (const int32_t value : values) {
      image.resize(image.size() + sizeof value);
      store(image, image.size() - sizeof value, value);
    }
  };
  const auto bytes = [&image](std::initializer_list<uint8_t> values) {
    image.insert(image.end(), values);
  };
  constexpr int32_t kIndexBytes = 20;
  constexpr int32_t kCommonBytes = 24;
  constexpr int32_t kEntry = kIndexBytes + kCommonBytes;
  constexpr uint8_t kFromHere = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
  constexpr uint8_t kStackPointer = 7;
  constexpr uint8_t kReturnAddress = 16;
  constexpr uint8_t kMinusEight = 0x78;

  bytes({1, kFromHere, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4});
  words({kIndexBytes - 4, 1, -start, kEntry});
  words({kCommonBytes - 4, 0});
  bytes({1, 'z', 'R', 0, 1, kMinusEight, kReturnAddress, 1, kFromHere});
  bytes({DW_CFA_def_cfa, kStackPointer, 8, DW_CFA_offset | kReturnAddress, 1, DW_CFA_nop,
         DW_CFA_nop});
  // Its length, the way back to the common part, the code, no more instructions, and the end.
  words({16, kCommonBytes + 4, -(start + kEntry + 8), start, 0, 0});
  return {static_cast<uint64_t>(start), kIndexBytes};
}

// The loaded segment grows over the stubs and their unwind table.
void update_segments(const ElfFile& file, Bytes& image, broker::Span unwind_index) {
  uint64_t offset = file.header().e_phoff;
  for (Elf64_Phdr segment : file.segments()) {
    if (segment.p_type == PT_LOAD) segment.p_filesz = segment.p_memsz = image.size();
    if (segment.p_type == PT_GNU_EH_FRAME) {
      segment.p_offset = segment.p_vaddr = segment.p_paddr = unwind_index.start;
      segment.p_filesz = segment.p_memsz = unwind_index.size;
    }
    store(image, offset, segment);
    offset += sizeof segment;
  }
}

Vdso make_vdso() {
  const ByteView real = real_vdso();
  if (real.empty()) return {};
  const auto file = ElfFile::open(real);
  if (!file) throw Error("cannot read the kernel's vDSO");

  Vdso result;
  Bytes& image = result.stand_in;
  image.assign(real.begin(), real.end());
  erase_code(*file, image);

  // A function may have room for one jump only, so the stubs go after the end.
  StubWriter stubs(image.size());
  uint64_t first_free = 0;
  for (const auto& [offset, name] : exported_functions(*file)) {
    if (offset < first_free || offset + kJumpBytes > real.size()) {
      throw Error("cannot replace the kernel's vDSO: a function has no room for a jump");
    }
    first_free = offset + kJumpBytes;
    std::ranges::copy(jump(offset, stubs.here()), &image[offset]);
    if (const std::optional<uint32_t> call = call_named(name)) {
      stubs.make_call(*call);
      result.functions[*call] = offset;
    } else {
      stubs.return_value(-ENOSYS);
    }
  }
  std::ranges::copy(stubs.bytes(), std::back_inserter(image));
  const broker::Span unwind_index = append_unwind_table(image);
  image.resize(broker::align_up(image.size(), broker::kPageBytes), kInt3);
  update_segments(*file, image, unwind_index);
  return result;
}

}  // namespace

const Vdso& vdso() {
  static const Vdso kVdso = make_vdso();
  return kVdso;
}

}  // namespace tandem::image
