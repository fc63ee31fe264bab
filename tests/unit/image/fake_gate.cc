#include "tests/unit/image/fake_gate.h"

#include <asm/prctl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "broker/call_table.h"
#include "broker/gate.h"

namespace tandem::image {

// The assembly below knows these offsets.
struct FakeGate::State {
  void (*gate)() = nullptr;
  std::array<uint8_t, 248> rest_of_cell{};
  uint64_t program_stack = 0;
  uint64_t stray_returns = 0;
  int64_t next_answer = 0;
  std::array<uint64_t, broker::kNumberLimit> calls{};
};
static_assert(CELL_GATE == 0 && offsetof(FakeGate::State, calls) == 280 && CELL_BYTES <= 256);

extern "C" void fake_gate();
asm(R"(
    .pushsection .text
    .lcomm gate_stack, 64
fake_gate:
    mov %rsp, %gs:256
    lea gate_stack + 64(%rip), %rsp
    pushf
    push %rcx
    cmpw $0x050f, -2(%rcx)
    je 1f
    incq %gs:264
1:  incq %gs:280(, %rax, 8)
    xor %ecx, %ecx
    xchg %rcx, %gs:272
    test %rcx, %rcx
    jnz 2f
    movabs $0x1122334455667788, %rcx
    cmp $1000, %rax
    jae 2f
    syscall
    mov %rax, %rcx
2:  mov %rcx, %rax
    mov $-1, %r11
    pop %rcx
    popf
    mov %gs:256, %rsp
    jmp *%rcx
    .popsection
)");

FakeGate::FakeGate() : state_(new State{.gate = fake_gate}) {
  EXPECT_EQ(syscall(SYS_arch_prctl, ARCH_SET_GS, state_), 0);
}

FakeGate::~FakeGate() {
  EXPECT_EQ(state_->stray_returns, 0);
  syscall(SYS_arch_prctl, ARCH_SET_GS, 0);
  delete state_;
}

uint64_t FakeGate::calls(uint32_t number) const { return state_->calls.at(number); }

void FakeGate::answer_next_with(int64_t result) { state_->next_answer = result; }

}  // namespace tandem::image
