#include "ghumvee/platform/image/functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>

namespace tandem::image {
namespace {

using broker::Span;

// A larger function would take too long to decode.
constexpr uint64_t kMaxFunctionBytes = 1 << 20;

// The size of a pointer in unwind tables, or 0 for the forms that compilers do not use.
size_t encoded_bytes(uint8_t encoding) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4: return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return 8;
    default: return 0;
  }
}

uint64_t load_encoded(ByteView bytes, size_t offset, uint8_t encoding) {
  return encoded_bytes(encoding) == 4 ? load<int32_t>(bytes, offset) : load<int64_t>(bytes, offset);
}

// What a common entry of .eh_frame says about the functions that refer to it.
struct Common {
  uint8_t encoding = DW_EH_PE_absptr;
  bool has_landing_pads = false;
  bool is_signal_frame = false;
};

Common read_common(const Dwarf_CIE& entry) {
  const ByteView data(entry.augmentation_data, entry.augmentation_data_size);
  Common common;
  if (entry.augmentation[0] != 'z') return common;
  size_t offset = 0;
  for (const char letter : std::string_view(entry.augmentation)) {
    switch (letter) {
      case 'P': offset += 1 + encoded_bytes(load<uint8_t>(data, offset)); break;
      case 'L': ++offset, common.has_landing_pads = true; break;
      case 'R': common.encoding = load<uint8_t>(data, offset++); break;
      case 'S': common.is_signal_frame = true; break;
      default: break;
    }
  }
  return common;
}

Span locate_eh_frame(const ElfFile& file) {
  if (const auto* section = file.section(".eh_frame")) {
    return {section->header.sh_addr, section->header.sh_size};
  }
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    const Bytes header = file.bytes_at(segment.p_vaddr, 8);
    if (load<uint8_t>(header, 1) != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) break;
    return {segment.p_vaddr + 4 + load<int32_t>(header, 4), kMaxPartBytes};
  }
  return {};
}

void add_from_eh_frame(const ElfFile& file, std::vector<Function>& functions) {
  const Span where = locate_eh_frame(file);
  Bytes table = file.bytes_at(where.start, where.size);
  Elf_Data data{};
  data.d_size = table.size();
  table.resize(table.size() + 16);  // In case libdw reads past the end of a damaged entry.
  data.d_buf = table.data();

  std::map<Dwarf_Off, Common> commons;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;
       dwarf_next_cfi(file.header().e_ident, &data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      commons[offset] = read_common(entry.cie);
      continue;
    }
    const auto found = commons.find(entry.fde.CIE_pointer);
    if (found == commons.end()) continue;
    const auto [encoding, has_landing_pads, is_signal_frame] = found->second;
    // A signal trampoline's unwind range starts a byte early, and unwinders know its exact code.
    if (is_signal_frame || encoded_bytes(encoding) == 0) continue;
    const size_t at = entry.fde.start - table.data();
    const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? where.start + at : 0;
    functions.push_back({{base + load_encoded(table, at, encoding),
                          load_encoded(table, at + encoded_bytes(encoding), encoding)},
                         has_landing_pads});
  }
}

// Go 1.18 and later. The table survives stripping, because the runtime needs it.
void add_from_go_table(const ElfFile& file, std::vector<Function>& functions) {
  struct Header {
    uint32_t magic, sizes;
    uint64_t functions, files, text, names, units, file_table, pc_table, function_table;
  };
  struct Entry {
    uint32_t start, details;
  };

  const auto* section = file.section(".gopclntab");
  if (section == nullptr) section = file.section(".data.rel.ro.gopclntab");
  const auto* text = file.section(".text");
  if (section == nullptr || text == nullptr) return;
  const uint64_t address = section->header.sh_addr;
  const auto header = load<Header>(file.bytes_at(address, sizeof(Header)), 0);
  if (header.magic != 0xfffffff0 && header.magic != 0xfffffff1) return;

  const Bytes table =
      file.bytes_at(address + header.function_table, (header.functions + 1) * sizeof(Entry));
  const auto start_of = [&](size_t i) { return load<Entry>(table, i * sizeof(Entry)).start; };
  const size_t entries = table.size() / sizeof(Entry);
  // If the header does not say where Go's code starts, it is known only when it fills .text.
  if (header.text == 0 && text->header.sh_size - start_of(entries - 1) > 64) return;
  const uint64_t base = header.text != 0 ? header.text : text->header.sh_addr;
  for (size_t i = 0; i + 1 < entries; ++i) {
    functions.push_back({{base + start_of(i), start_of(i + 1) - start_of(i)}});
  }
}

// Where the functions overlap, only their union is known to start with an instruction.
void sort_and_merge(std::vector<Function>& functions) {
  std::ranges::sort(functions, {}, [](const Function& function) { return function.span.start; });
  size_t kept = 0;
  for (const Function& function : functions) {
    if (kept == 0 || function.span.start >= functions[kept - 1].span.end()) {
      functions[kept++] = function;
      continue;
    }
    Function& last = functions[kept - 1];
    last.span.size = std::max(last.span.size, function.span.end() - last.span.start);
    last.has_landing_pads |= function.has_landing_pads;
  }
  functions.resize(kept);
}

void normalise(std::vector<Function>& functions, Span code) {
  const auto is_unusable = [&](const Function& function) {
    const Span span = function.span;
    return span.size == 0 || span.size > kMaxFunctionBytes || !code.contains(span.start) ||
           span.end() > code.end();
  };
  std::erase_if(functions, is_unusable);
  sort_and_merge(functions);
  std::erase_if(functions, is_unusable);
}

}  // namespace

const Function* function_at(std::span<const Function> functions, uint64_t address) {
  const auto found = std::ranges::upper_bound(
      functions, address, {}, [](const Function& function) { return function.span.end(); });
  return found != functions.end() && found->span.contains(address) ? &*found : nullptr;
}

std::vector<Function> find_functions(const ElfFile& file, Span code) {
  std::vector<Function> functions;
  add_from_eh_frame(file, functions);
  add_from_go_table(file, functions);
  normalise(functions, code);

  // Symbols add the assembly that has no unwind information.
  const size_t listed = functions.size();
  file.for_each_symbol([&](std::string_view /*name*/, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    const Function* known = function_at(std::span(functions).first(listed), symbol.st_value);
    if (known != nullptr && symbol.st_value + symbol.st_size <= known->span.end()) return;
    functions.push_back({{symbol.st_value, symbol.st_size}});
  });
  if (functions.size() > listed) normalise(functions, code);
  return functions;
}

}  // namespace tandem::image
