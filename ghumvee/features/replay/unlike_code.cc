// Gives an unlike build's code the rewrites that the recorded code had, so that it asks for its
// timestamps and random bytes by calls too.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "broker/hidden_layout.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/core/space/initial_stack.h"
#include "ghumvee/core/space/kernel_image.h"
#include "ghumvee/features/replay/restore.h"

namespace tandem::replay {
namespace {

int64_t map_near(Thread& thread, uint64_t hint, uint64_t size, uint64_t protection) {
  return thread.call(SYS_mmap, {hint, size, protection, MAP_PRIVATE | MAP_ANONYMOUS});
}

// Injected calls need a `syscall` instruction, and right after exec none is known.
uint64_t map_gate_area(Thread& thread) {
  space::CodeMemory code(thread.twin());
  const uint64_t entry = thread.tracee().registers().rip;
  const image::Bytes displaced = code.read({entry, tracee::kSyscallBytes});
  code.write(entry, {0x0f, 0x05});
  thread.inject_at(entry);
  const int64_t area = map_near(thread, 0, kGateAreaBytes, PROT_READ | PROT_WRITE);
  space::require(thread.twin(), area, "map the gate");
  const broker::Arguments first_page{static_cast<uint64_t>(area), broker::kPageBytes,
                                     PROT_READ | PROT_EXEC,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED};
  space::require(thread.twin(), thread.call(SYS_mmap, first_page), "map the gate");
  code.write(entry, displaced);
  return area;
}

}  // namespace

void prepare_program(Thread& thread, image::CodeFiles& code_files) {
  thread.memory() = {};
  const space::KernelImage kernel(thread.twin());
  const space::InitialStack stack(thread.twin(), kernel.stack.span.end());
  tracee::RemoteMemory memory = thread.tracee().memory();
  const broker::Span entries = stack.auxiliary_vector();
  for (uint64_t at = entries.start; at < entries.end(); at += sizeof(Elf64_auxv_t)) {
    if (memory.load<uint64_t>(at) == AT_SYSINFO_EHDR) memory.store<uint64_t>(at, AT_IGNORE);
  }
  // A program without a loader may be an emulator such as Valgrind, whose guest cannot reach a
  // gate.
  if (stack.auxiliary(AT_BASE) == 0) return;
  open_gate(thread, map_gate_area(thread));
  give_cell(thread, 0);
  for (const space::Object& file : kernel.files) {
    for (const tracee::MapsLine& part : file.parts) {
      if (part.is_executable && file.span().contains(stack.auxiliary(AT_ENTRY)))
        rewrite_code(thread, code_files, thread.tracee().proc_path("exe"),
                     {part.span, part.file_offset});
    }
  }
}

void rewrite_code(Thread& thread, image::CodeFiles& code_files, const std::string& path,
                  image::Placement placement) {
  if (thread.memory().gate == 0) return;
  const auto file = code_files.analyse(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
  if (!file) return;
  const uint64_t start = placement.span.start;
  const image::Rewrite draft = file->rewrite_inputs(placement, start, image::Gadgets::Keep);
  if (draft.patches.empty()) return;

  const uint64_t size =
      broker::align_up(draft.stubs.size(), broker::kPageBytes) + broker::kPageBytes;
  const auto stubs = static_cast<uint64_t>(
      map_near(thread, start - size - broker::kMiB, size, PROT_READ | PROT_EXEC));
  // Out of a jump's reach, the code stays as it is.
  if (std::max(stubs, start) - std::min(stubs, start) >= broker::kGiB) return;
  const image::Rewrite rewrite = file->rewrite_inputs(placement, stubs, image::Gadgets::Keep);
  space::CodeMemory(thread.twin()).apply(rewrite, stubs);
  for (const image::Trap& trap : rewrite.traps) {
    thread.memory().traps[trap.address] = {
        trap.address, trap.resume, static_cast<uint8_t>(trap.action == image::Trap::Action::Cpuid)};
  }
}

}  // namespace tandem::replay
