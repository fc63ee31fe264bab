// Unwinds and symbolises with libdwfl. ghumvee traces the task already, so libdwfl must not attach:
// it gets registers and memory through the callbacks here.
#include "ghumvee/formats/report/backtrace.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::report {
namespace {

constexpr size_t kMaxFrames = 32;
constexpr size_t kMaxNameBytes = 200;
constexpr std::string_view kInNoFile = " (in no file)";
constexpr std::string_view kNoCode = " (no code)";

struct Place {
  uint64_t pc = 0;
  bool is_return_address = false;
  std::string_view remark{};

  // A return address may lie past the end of the function that made the call.
  [[nodiscard]] uint64_t inside() const { return is_return_address ? pc - 1 : pc; }
};

struct Unwinding {
  pid_t tid;
  user_regs_struct registers;
  const WordReader& read_word;
  std::vector<Place> frames;
  bool at_start = true;  // The frame that the registers describe is in `frames` already.
};

int find_elf(Dwfl_Module* module, void** opener, const char* name, Dwarf_Addr base, char** path,
             Elf** elf) {
  const int fd = *opener == nullptr ? -1 : (*static_cast<const FileOpener*>(*opener))(name);
  return fd >= 0 ? fd : dwfl_linux_proc_find_elf(module, opener, name, base, path, elf);
}

int give_opener(Dwfl_Module* /*module*/, void** data, const char* /*name*/, Dwarf_Addr /*base*/,
                void* opener) {
  *data = opener;
  return DWARF_CB_OK;
}

// Unlike the standard search, the one by build id stays on this machine and never asks debuginfod.
constexpr Dwfl_Callbacks kFiles = {.find_elf = find_elf,
                                   .find_debuginfo = dwfl_build_id_find_debuginfo,
                                   .section_address = nullptr,
                                   .debuginfo_path = nullptr};

pid_t next_thread(Dwfl* /*dwfl*/, void* unwinding, void** thread) {
  if (*thread != nullptr) return 0;
  *thread = unwinding;
  return static_cast<Unwinding*>(unwinding)->tid;
}

bool read_memory(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* unwinding) {
  return static_cast<Unwinding*>(unwinding)->read_word(address, *word);
}

bool set_registers(Dwfl_Thread* thread, void* unwinding) {
  const user_regs_struct& r = static_cast<Unwinding*>(unwinding)->registers;
  const auto in_dwarf_order =
      std::to_array<Dwarf_Word>({r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                                 r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip});
  return dwfl_thread_state_registers(thread, 0, in_dwarf_order.size(), in_dwarf_order.data());
}

constexpr Dwfl_Thread_Callbacks kThread = {.next_thread = next_thread,
                                           .get_thread = nullptr,
                                           .memory_read = read_memory,
                                           .set_initial_registers = set_registers,
                                           .detach = nullptr,
                                           .thread_detach = nullptr};

int collect_frame(Dwfl_Frame* state, void* argument) {
  Unwinding& unwinding = *static_cast<Unwinding*>(argument);
  Dwarf_Addr pc = 0;
  bool was_interrupted = false;
  if (!dwfl_frame_pc(state, &pc, &was_interrupted)) return DWARF_CB_ABORT;
  if (!std::exchange(unwinding.at_start, false)) unwinding.frames.push_back({pc, !was_interrupted});
  return unwinding.frames.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// libdwfl also counts the gap after a module as part of it.
Dwfl_Module* module_at(Dwfl* dwfl, uint64_t address) {
  Dwfl_Module* module = dwfl == nullptr ? nullptr : dwfl_addrmodule(dwfl, address);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  return start <= address && address < end ? module : nullptr;
}

bool is_code(Dwfl* dwfl, Dwarf_Addr address) {
  Dwfl_Module* module = module_at(dwfl, address);
  Dwarf_Addr bias = 0;
  GElf_Shdr header{};
  Elf_Scn* section =
      module == nullptr ? nullptr : dwfl_module_address_section(module, &address, &bias);
  return gelf_getshdr(section, &header) != nullptr && (header.sh_flags & SHF_EXECINSTR) != 0;
}

// The frames above an overwritten return address are lost too. But below it the function that has
// returned has left the return address of its own last call.
void find_who_returned(Dwfl* dwfl, Unwinding& unwinding) {
  uint64_t word = 0;
  for (uint64_t at = unwinding.registers.rsp - 2 * sizeof word; unwinding.read_word(at, word);
       at -= sizeof word) {
    if (!is_code(dwfl, word - 1)) continue;
    unwinding.frames.push_back({word, true, ", the last call before the return"});
    return;
  }
}

// After a call through a wild pointer there is nothing to unwind by, but the return address is
// still on top of the stack. False if unwinding is of no use.
bool step_out_of_wild_jump(Dwfl* dwfl, Unwinding& unwinding) {
  user_regs_struct& registers = unwinding.registers;
  const bool is_wild = unwinding.frames.front().remark == kNoCode;
  if (!is_wild && module_at(dwfl, registers.rip) != nullptr) return true;
  Place caller{.is_return_address = true};
  if (is_wild && unwinding.read_word(registers.rsp - sizeof caller.pc, caller.pc) &&
      caller.pc == registers.rip && caller.pc != 0) {
    find_who_returned(dwfl, unwinding);
    return false;
  }
  if (!unwinding.read_word(registers.rsp, caller.pc) || module_at(dwfl, caller.inside()) == nullptr)
    return !is_wild;
  unwinding.frames.push_back(caller);
  registers.rip = caller.inside();
  registers.rsp += sizeof caller.pc;
  return true;
}

std::string name_text(std::string_view name) {
  return printable(name.substr(0, kMaxNameBytes)) + (name.size() > kMaxNameBytes ? "..." : "");
}

std::string function_text(const char* symbol) {
  // Without the prefix, the demangler would take a function named "f" for the type float.
  if (!std::string_view(symbol).starts_with("_Z")) return name_text(symbol);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return name_text(demangled ? demangled.get() : symbol);
}

// Offsets are relative to the file, so replicas that stand at the same place get the same text.
Frame look_up(Dwfl_Module* module, Place frame) {
  Dwarf_Addr start = 0;
  const std::string_view path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  Frame result{"", name_text(path.substr(path.rfind('/') + 1)), ""};
  result.text = fmt::format("{}+{:#x}", result.file, frame.pc - start);

  GElf_Off offset = 0;
  GElf_Sym symbol{};
  if (const char* name = dwfl_module_addrinfo(module, frame.inside(), &offset, &symbol, nullptr,
                                              nullptr, nullptr)) {
    result.function = function_text(name);
    result.offset = offset + frame.pc - frame.inside();
    result.text = fmt::format("{}+{:#x} ({})", result.function, result.offset, result.text);
  }
  int line = 0;
  if (const char* file = dwfl_lineinfo(dwfl_module_getsrc(module, frame.inside()), nullptr, &line,
                                       nullptr, nullptr, nullptr)) {
    result.text += fmt::format(" at {}:{}", name_text(file), line);
  }
  return result;
}

// Reading a file's debug information takes far longer than unwinding, and a client may cause the
// same divergence over and over.
Frame look_up_once(Dwfl_Module* module, Place frame) {
  constexpr size_t kMostKept = 4096;
  static std::mutex mutex;
  static std::map<std::string, Frame> known;

  Dwarf_Addr start = 0;
  const unsigned char* id = nullptr;
  const int size =
      dwfl_module_getelf(module, &start) == nullptr ? 0 : dwfl_module_build_id(module, &id, &start);
  if (size <= 0) return look_up(module, frame);
  const char* path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  const std::string key =
      fmt::format("{} {} {} {}", path, frame.pc - start, frame.is_return_address,
                  std::string_view(reinterpret_cast<const char*>(id), size));
  if (const std::scoped_lock lock(mutex); known.contains(key)) return known.at(key);
  const Frame found = look_up(module, frame);
  const std::scoped_lock lock(mutex);
  if (known.size() == kMostKept) known.clear();
  return known[key] = found;
}

Frame named(Dwfl* dwfl, Place place) {
  Dwfl_Module* module = module_at(dwfl, place.inside());
  if (module == nullptr) return {"", "", fmt::format("{:#x}{}", place.pc, kInNoFile)};
  Frame frame = look_up_once(module, place);
  frame.text += place.remark;
  return frame;
}

using OwnedDwfl = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

OwnedDwfl unwind(Unwinding& unwinding, std::string maps, const FileOpener& open_file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> map(fmemopen(maps.data(), maps.size(), "r"),
                                                  std::fclose);
  const pid_t tid = unwinding.tid;
  OwnedDwfl dwfl(dwfl_begin(&kFiles), dwfl_end);
  // Whichever step fails, the frames found so far are worth showing.
  if (dwfl && map && dwfl_linux_proc_maps_report(dwfl.get(), map.get()) == 0 &&
      dwfl_report_end(dwfl.get(), nullptr, nullptr) == 0 &&
      (!open_file ||
       dwfl_getmodules(dwfl.get(), give_opener, const_cast<FileOpener*>(&open_file), 0) == 0) &&
      dwfl_attach_state(dwfl.get(), nullptr, tid, &kThread, &unwinding) &&
      step_out_of_wild_jump(dwfl.get(), unwinding)) {
    dwfl_getthread_frames(dwfl.get(), tid, collect_frame, &unwinding);
  }
  return dwfl;
}

}  // namespace

std::vector<Frame> frames_of(pid_t tid, std::string maps, const user_regs_struct& registers,
                             const WordReader& read_word, const FileOpener& open_file,
                             bool is_wild) {
  Unwinding unwinding{tid, registers, read_word, {{registers.rip, false, is_wild ? kNoCode : ""}}};
  const OwnedDwfl dwfl = unwind(unwinding, std::move(maps), open_file);
  std::vector<Frame> frames;
  frames.reserve(unwinding.frames.size());
  for (const Place place : unwinding.frames) frames.push_back(named(dwfl.get(), place));
  return frames;
}

std::vector<std::string> lines_of(const std::vector<Frame>& frames) {
  std::vector<std::string> lines;
  lines.reserve(frames.size());
  for (const Frame& frame : frames)
    lines.push_back(fmt::format("#{} {}", lines.size(), frame.text));
  return lines;
}

bool names_place(std::string_view line) {
  return !line.ends_with(kInNoFile) && !line.ends_with(kNoCode);
}

std::vector<uint64_t> frame_addresses(pid_t tid, const user_regs_struct& registers,
                                      const WordReader& read_word) {
  Unwinding unwinding{tid, registers, read_word, {{registers.rip, false}}};
  unwind(unwinding, read_file(fmt::format("/proc/{}/maps", tid)), {});
  std::vector<uint64_t> addresses(unwinding.frames.size());
  std::ranges::transform(unwinding.frames, addresses.begin(), &Place::inside);
  return addresses;
}

}  // namespace tandem::report
