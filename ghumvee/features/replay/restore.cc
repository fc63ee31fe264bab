// Rebuilds a process as exec and ghumvee had left it in one recorded replica.
#include "ghumvee/features/replay/restore.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/hidden_layout.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/core/space/initial_stack.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::replay {
namespace {

using broker::align_down;
using broker::align_up;
using broker::kPageBytes;
using broker::Span;

constexpr uint64_t kAnonymousHere = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

// The program that every process starts as. It lies where the recorded one could map nothing, and
// becomes the gate's area.
constexpr uint64_t kBlankStart = broker::kHiddenZone.start;
constexpr uint64_t kBlankEnd = kBlankStart + kGateAreaBytes;

struct Blank {
  Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    ET_EXEC,
                    EM_X86_64,
                    EV_CURRENT,
                    kBlankStart,
                    sizeof(Elf64_Ehdr),
                    0,
                    0,
                    sizeof(Elf64_Ehdr),
                    sizeof(Elf64_Phdr),
                    1,
                    0,
                    0,
                    0};
  Elf64_Phdr segment{PT_LOAD,       PF_R | PF_W | PF_X, 0,         kBlankStart, kBlankStart,
                     sizeof(Blank), kGateAreaBytes,     kPageBytes};
};

std::string path_of_blank() {
  static const UniqueFd kFile = [] {
    UniqueFd file(checked(memfd_create("replica", MFD_CLOEXEC), "hold a file in memory"));
    const Blank blank;
    checked(write(file.get(), &blank, sizeof blank), "hold a file in memory");
    return file;
  }();
  return fmt::format("/proc/{}/fd/{}", getpid(), kFile.get());
}

void map_zeros(Thread& thread, Span span, uint64_t protection, uint64_t flags = 0) {
  if (span.size == 0) return;
  space::require(thread.twin(),
                 thread.call(SYS_mmap, {span.start, span.size, protection, kAnonymousHere | flags}),
                 "lay out the program");
}

uint64_t protection_for(const Elf64_Phdr& segment) {
  return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
         ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

// As the kernel does it at exec.
void map_segment(Thread& thread, uint32_t slot, const Elf64_Phdr& segment, uint64_t bias) {
  const uint64_t start = align_down(segment.p_vaddr + bias, kPageBytes);
  const uint64_t content_end = segment.p_vaddr + bias + segment.p_filesz;
  const uint64_t file_end = segment.p_filesz == 0 ? start : align_up(content_end, kPageBytes);
  if (file_end != start) {
    space::require(thread.twin(),
                   thread.map_file(slot, {start, file_end - start, protection_for(segment),
                                          MAP_PRIVATE | MAP_FIXED, 0,
                                          align_down(segment.p_offset, kPageBytes)}),
                   "map the program");
  }
  if (segment.p_memsz <= segment.p_filesz) return;
  if (file_end > content_end) {
    const recording::Bytes zeros(file_end - content_end);
    thread.tracee().memory().write(content_end, zeros.data(), zeros.size());
  }
  const uint64_t end = align_up(segment.p_vaddr + bias + segment.p_memsz, kPageBytes);
  map_zeros(thread, {file_end, end - file_end}, protection_for(segment) | PROT_WRITE);
}

// Returns the name of the loader that it asks for.
std::string map_object(Thread& thread, const recording::ProgramNote::Object& object) {
  const auto file = image::ElfFile::open(thread.sandbox().files.fd(object.slot));
  if (!file) throw Error("the recording is damaged: its program is no ELF file");
  std::optional<uint64_t> bias;
  std::string loader;
  for (const Elf64_Phdr& segment : file->segments()) {
    if (segment.p_type == PT_INTERP) {
      const image::Bytes name = file->bytes_at(segment.p_vaddr, PATH_MAX);
      loader.assign(name.begin(), std::ranges::find(name, 0));
    }
    if (segment.p_type != PT_LOAD) continue;
    if (!bias)
      bias = thread.twin().local(object.span.start) - align_down(segment.p_vaddr, kPageBytes);
    map_segment(thread, object.slot, segment, *bias);
  }
  return loader;
}

void restore_stack(Thread& thread, const recording::ProgramNote& program) {
  constexpr uint64_t kRoomBelow = 128 * broker::kKiB;
  const recording::Bytes& content = program.stacks.at(thread.twin().replica.index);
  const uint64_t pointer = thread.twin().local(program.stack_pointer);
  const uint64_t start = align_down(pointer, kPageBytes) - kRoomBelow;
  map_zeros(thread, {start, pointer + content.size() - start},
            PROT_READ | PROT_WRITE | (program.has_executable_stack != 0 ? PROT_EXEC : 0),
            MAP_GROWSDOWN);
  thread.tracee().memory().write(pointer, content.data(), content.size());
  thread.tracee().edit_registers().rsp = pointer;
  const space::InitialStack stack(thread.twin(), pointer + content.size());
  thread.tracee().memory().store(thread.mailbox(), stack.description({kBlankStart, kGateAreaBytes},
                                                                     kBlankEnd, std::identity()));
  thread.call(SYS_prctl, {PR_SET_MM, PR_SET_MM_MAP, thread.mailbox(), sizeof(prctl_mm_map)});
}

}  // namespace

std::unique_ptr<Thread> restore_program(Sandbox& sandbox, const space::Replica& replica,
                                        const recording::ProgramNote& program, uint16_t task) {
  auto thread = std::make_unique<Thread>(
      sandbox, replica, sandbox.spawn({{"replica"}, path_of_blank()}, program), "a replica");
  open_gate(*thread, kBlankStart);
  thread->memory().heap_end = program.heap_start;
  thread->memory().executable = sandbox.files.path(program.objects.at(0).slot);

  std::string loader;
  for (const recording::ProgramNote::Object& object : program.objects) {
    if (!loader.empty()) sandbox.files.add_name(object.slot, loader);
    loader = map_object(*thread, object);
  }
  const uint64_t vdso = thread->twin().local(program.vdso_start);
  map_zeros(*thread, {vdso, program.vdso.size()}, PROT_READ | PROT_EXEC);
  space::CodeMemory(thread->twin()).write(vdso, program.vdso);
  restore_stack(*thread, program);
  give_cell(*thread, task);
  thread->tracee().edit_registers().rip = thread->twin().local(program.entry);
  return thread;
}

void apply_rewrite(Thread& thread, const recording::RewriteNote& rewrite) {
  const space::Twin& twin = thread.twin();
  const uint64_t stubs = twin.local(rewrite.stubs.address);
  // Earlier stubs may lie on the first page.
  const uint64_t first_page = align_down(stubs, kPageBytes);
  thread.call(SYS_mmap, {first_page, kPageBytes, PROT_READ | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE});
  const uint64_t rest = first_page + kPageBytes;
  const uint64_t end = std::max(align_up(stubs + rewrite.stubs.bytes.size(), kPageBytes), rest);
  map_zeros(thread, {rest, end - rest}, PROT_READ | PROT_EXEC);

  space::CodeMemory code(thread.twin());
  code.write(stubs, rewrite.stubs.bytes);
  for (const auto& patch : rewrite.patches) code.write(twin.local(patch.address), patch.bytes);
  for (const auto& trap : rewrite.traps) thread.memory().traps[twin.local(trap.address)] = trap;
}

}  // namespace tandem::replay
