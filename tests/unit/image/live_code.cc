#include "tests/unit/image/live_code.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/cpuid.h"

namespace tandem::image {
namespace {

constexpr uint64_t kStubBytes = 1 << 20;

std::map<uint64_t, Trap> traps;

uint8_t* pointer_to(uint64_t address) {
  return reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void on_trap(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const Trap& trap = traps.at(registers[REG_RIP] - 1);
  registers[REG_RIP] = static_cast<greg_t>(trap.resume);
  if (trap.action != Trap::Action::Cpuid) return;
  const CpuidAnswer answer = replicated_cpuid(registers[REG_RAX], registers[REG_RCX]);
  registers[REG_RAX] = answer.eax;
  registers[REG_RBX] = answer.ebx;
  registers[REG_RCX] = answer.ecx;
  registers[REG_RDX] = answer.edx;
}

struct Loaded {
  uint64_t address;
  std::string path{};
  Placement placement{};
};

int find_segment(dl_phdr_info* object, size_t /*size*/, void* data) {
  auto& loaded = *static_cast<Loaded*>(data);
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const broker::Span span{object->dlpi_addr + segment.p_vaddr, segment.p_filesz};
    if (segment.p_type != PT_LOAD || !span.contains(loaded.address)) continue;
    loaded.path = object->dlpi_name[0] != 0 ? object->dlpi_name : "/proc/self/exe";
    loaded.placement = {span, segment.p_offset};
  }
  return 0;
}

broker::Span map_stubs_below(uint64_t address) {
  for (address = broker::align_down(address, kStubBytes);; address -= kStubBytes) {
    if (mmap(pointer_to(address), kStubBytes, PROT_READ | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED) {
      return {address, kStubBytes};
    }
    if (errno != EEXIST) throw_errno("map stubs");
  }
}

// Newer kernels let only a tracer write to code through procfs.
void write_code(uint64_t address, const Bytes& bytes) {
  const uint64_t page = broker::align_down(address, broker::kPageBytes);
  const uint64_t size = address + bytes.size() - page;
  checked(mprotect(pointer_to(page), size, PROT_READ | PROT_WRITE | PROT_EXEC), "unprotect code");
  std::ranges::copy(bytes, pointer_to(address));
  checked(mprotect(pointer_to(page), size, PROT_READ | PROT_EXEC), "protect code");
}

}  // namespace

LiveCode::LiveCode(uint64_t address, std::vector<Detour> detours)
    : stubs_(map_stubs_below(address)), next_stub_(stubs_.start) {
  Loaded loaded{address};
  dl_iterate_phdr(find_segment, &loaded);
  placement_ = loaded.placement;
  const UniqueFd fd(checked(open(loaded.path.c_str(), O_RDONLY), "open own code"));
  file_ = CodeFiles(std::move(detours)).analyse(fd.get());

  struct sigaction action {};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, &old_trap_action_);
}

LiveCode::~LiveCode() {
  // A hop goes only after the jump that leads to it.
  for (; !originals_.empty(); originals_.pop_back()) {
    write_code(originals_.back().address, originals_.back().bytes);
  }
  munmap(pointer_to(stubs_.start), stubs_.size);
  sigaction(SIGTRAP, &old_trap_action_, nullptr);
  traps.clear();
}

void LiveCode::narrow_to(uint64_t start, uint64_t end) {
  placement_ = {{start, end - start}, placement_.file_offset + start - placement_.span.start};
}

Rewrite LiveCode::rewrite_inputs() {
  Rewrite rewrite = file_->rewrite_inputs(placement_, next_stub_, Gadgets::Remove);
  apply(rewrite);
  return rewrite;
}

std::optional<Rewrite> LiveCode::rewrite_syscall(uint64_t site) {
  auto rewrite = file_->rewrite_syscall(placement_, site, next_stub_);
  if (!rewrite) return std::nullopt;
  EXPECT_LE(rewrite->stubs.size(), kMaxSyscallStubBytes);
  EXPECT_TRUE(rewrite->traps.empty());
  apply(*rewrite);
  return rewrite;
}

std::vector<uint64_t> LiveCode::possible_syscalls() const {
  std::vector<uint64_t> sites;
  for (uint64_t address = placement_.span.start; address + 1 < placement_.span.end(); ++address) {
    const uint8_t* bytes = pointer_to(address);
    if (bytes[0] == 0x0f && bytes[1] == 0x05) sites.push_back(address);
  }
  return sites;
}

void LiveCode::apply(const Rewrite& rewrite) {
  write_code(next_stub_, rewrite.stubs);
  next_stub_ += rewrite.stubs.size();
  for (const Trap& trap : rewrite.traps) traps[trap.address] = trap;
  for (const auto& [address, bytes] : rewrite.patches) {
    for (const Patch& earlier : originals_) {
      EXPECT_FALSE(
          (broker::Span{address, bytes.size()}.overlaps({earlier.address, earlier.bytes.size()})));
    }
    originals_.push_back({address, Bytes(pointer_to(address), pointer_to(address + bytes.size()))});
    write_code(address, bytes);
  }
}

}  // namespace tandem::image
