// The fixed parts of stubs. They are data here: StubWriter copies them for replicas to run.
#include <asm/errno.h>
#include <asm/unistd.h>

#include "broker/gate.h"
#include "broker/order.h"
#include "ghumvee/platform/image/templates.h"

#define RED_ZONE 128
#define STATUS_FLAGS 0x8d5
#define KEY_STATE 0x200  // Its bit in the mask of xrstor.
#define SPINS_PER_YIELD 32

.macro template name
    .section .data.rel.ro, "aw"
    .balign 8
    .globl \name
\name:
    .quad 8f, 9f - 8f
    .section .rodata
8:
.endm
.macro end_template
9:
.endm

// Acts as `syscall`. The real one runs only when the kernel restarts the call.
.macro gate
    lea .Lreturn\@(%rip), %rcx
    jmp *%gs:CELL_GATE
    syscall
.Lreturn\@:
.endm

.macro save registers:vararg
    .irp register, \registers
    push %\register
    .endr
.endm
.macro restore registers:vararg
    .irp register, \registers
    pop %\register
    .endr
.endm

// With the return address in rcx.
template kEnterGate
    jmp *%gs:CELL_GATE
end_template

// The body of a vDSO function, with the call's number in eax.
template kCallAndReturn
    gate
    ret
end_template

// rdtsc.
template kAskTimestamp
    lea -RED_ZONE(%rsp), %rsp
    pushf
    save rcx, r11
    mov $CALL_READ_TIMESTAMP, %eax
    gate
    mov %rax, %rdx
    shr $32, %rdx
    mov %eax, %eax
    restore r11, rcx
    popf
    lea RED_ZONE(%rsp), %rsp
end_template

// pause. SpinFrame in code_file.h is what it has pushed by the time of its call.
template kCountSpin
    lea -RED_ZONE(%rsp), %rsp
    pushf
    incl %gs:CELL_SPINS
    testl $SPINS_PER_YIELD - 1, %gs:CELL_SPINS
    jnz 1f
    save rax, rcx, r11
    mov $CALL_SPIN_YIELD, %eax
    gate
    restore r11, rcx, rax
1:  popf
    lea RED_ZONE(%rsp), %rsp
end_template

// rdrand and rdseed: a load from (%rsp) goes between these two. As in hardware, a failure gives
// zero with the carry flag clear.
template kPushRandom
    lea -RED_ZONE(%rsp), %rsp
    push $0
    pushf
    save rax, rcx, rdx, rsi, rdi, r11
    lea 56(%rsp), %rdi
    mov $8, %esi
    xor %edx, %edx
    mov $__NR_getrandom, %eax
    gate
    andq $~STATUS_FLAGS, 48(%rsp)
    cmp $8, %rax
    sete %al
    or %al, 48(%rsp)
    restore r11, rdi, rsi, rdx, rcx, rax
    popf
end_template

template kDropRandom
    lea RED_ZONE + 8(%rsp), %rsp
end_template

// Makes an int in esi a size_t, or returns 0 from the function if it is negative.
template kWidenLength
    xor %eax, %eax
    mov %esi, %esi
    test %esi, %esi
    jns 1f
    ret
1:
end_template

// A function that fills rsi bytes at rdi and returns r8. It crashes if it cannot, because a caller
// might take the unfilled buffer for a key.
template kFillRandom
1:  test %rsi, %rsi
    jz 3f
    xor %edx, %edx
    mov $__NR_getrandom, %eax
    gate
    cmp $-EINTR, %rax
    je 1b
    test %rax, %rax
    jg 2f
    ud2
2:  add %rax, %rdi
    sub %rax, %rsi
    jmp 1b
3:  mov %r8, %rax
    ret
end_template

// At the entry of a function, round a call of kFillRandom.
template kSaveArguments
    save rax, rcx, rdx, rsi, rdi, r8
end_template

template kRestoreArguments
    restore r8, rdi, rsi, rdx, rcx, rax
end_template

// xrstor: these four in order, with the operand's address put in rsi after the first.
template kBeforeXrstor
    lea -RED_ZONE(%rsp), %rsp
    pushf
    save rax, rsi
end_template

template kMaskKeyState
    and $~KEY_STATE, %eax
end_template

// Whoever jumps past the masking gets no further, and touches no memory on the way.
template kCheckedXrstor
    xrstor (%rsi)
    test $KEY_STATE, %eax
    jz 1f
    ud2
1:
end_template

template kAfterXrstor
    restore rsi, rax
    popf
    lea RED_ZONE(%rsp), %rsp
end_template

// An annotation, whose code in tandem.h sets the registers as for a call.
template kAnnotate
    gate
end_template

// At the entry of malloc and its kin. Only a follower with a heap of its own has an allocator.
template kEnterAllocator
    lea 1f(%rip), %r11
    cmpq $0, %gs:CELL_ALLOCATOR
    je 1f
    jmp *%gs:CELL_ALLOCATOR
1:
end_template

.macro tell_agent
    mov $CALL_ORDER, %eax
    gate
.endm

// Runs a function as a region. The function now starts with `push %rsp` and a jump to here, whose
// address is in r11. The Order is in r10, and the function's first instructions follow.
//
// The function returns to that same jump, by way of two frames that hold nothing but its address.
// An unwinder takes them for the function at its first byte, so exceptions and cancellation pass.
template kWrapFunction
    cmp %r11, (%rsp)
    lea 8(%rsp), %rsp
    je 1f
    cmp %r11, (%rsp)                    // A loop that leads back to the first instruction.
    je 3f
    cmpb $0, %gs:CELL_ORDERS_FUNCTIONS
    je 3f
    save rax, rcx, rbx, r11
    mov 32(%rsp), %rbx
    tell_agent
    restore r11, rbx, rcx, rax
    push %r11
    call 2f                             // Keeps the predictor of returns in step.
1:  or $ORDER_ENDS, %r10d
    save rax, rcx, rbx, r11
    mov %eax, %ebx
    tell_agent
    restore r11, rbx, rcx, rax
    ret
2:  mov %r11, (%rsp)
3:
end_template

// An atomic instruction: these three in order. rdi and rbx are set after the first, and the
// instruction follows the second. Nothing here changes a flag.
.macro save_for_atomic
    lea -RED_ZONE(%rsp), %rsp
    save rax, rcx, rbx, rdi, r10, r11
.endm

.macro tell_agent_of_atomic order
    movzbl %gs:CELL_ORDERS_ATOMICS, %ecx
    jrcxz 1f
    mov $\order, %r10d
    tell_agent
1:  restore r11, r10, rdi, rbx, rcx, rax
    lea RED_ZONE(%rsp), %rsp
.endm

template kSaveForAtomic
    save_for_atomic
end_template

template kBeginAtomic
    tell_agent_of_atomic ORDER_ATOMIC
end_template

template kEndAtomic
    save_for_atomic
    tell_agent_of_atomic (ORDER_ATOMIC|ORDER_ENDS)
end_template

    .section .note.GNU-stack, "", @progbits
