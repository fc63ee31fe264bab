// Every way into and out of IP-MON. Nothing here changes a flag while the program's are live.
#include "broker/gate.h"

#define KEY_CLOSED 0x55555554
#define FRAME_BYTES 128
#define TASK_BUSY FRAME_BYTES
#define RESTART_ALWAYS (-513)

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro load_call from
    mov 0(\from), %rdi
    mov 8(\from), %rsi
    mov 16(\from), %rdx
    mov 24(\from), %r10
    mov 32(\from), %r8
    mov 40(\from), %r9
.endm

    .text
label ipmon_gate
    mov %rax, %gs:CELL_RAX
    mov %rcx, %gs:CELL_RCX
    mov %rdx, %gs:CELL_RDX
    mov $0, %eax
    mov $0, %ecx
    mov $0, %edx
label ipmon_opens_key
    wrpkru
    // The cell is only a hint. Whatever it holds, this lands on a slot or on unmapped memory.
    mov %gs:CELL_SLOT, %ecx
    mov $0, %cx
    movabs $0, %rax
label ipmon_first_task_end              // ghumvee fills in the 8 bytes before this.
    lea (%rax,%rcx,8), %rax
    mov $1, %ecx
    xchg %ecx, TASK_BUSY(%rax)
    jrcxz 1f
    ud2
1:  mov %rsp, FRAME_BYTES-8(%rax)
    lea FRAME_BYTES-8(%rax), %rsp
    pushf
    cld
    // A GS base that points into this code would read it with the key open.
    lea ipmon_gate(%rip), %rax
    cmp %gs:CELL_GATE, %rax
    jne abort
    push %gs:CELL_RCX
    push %gs:CELL_RAX
    push %rdi
    push %rsi
    push %gs:CELL_RDX
    push %r10
    push %r8
    push %r9
    push %rbx
    push %rbp
    push %r12
    push %r13
    push %r14
    push %r15
    mov %rsp, %rdi
    call ipmon_handle_call
leave:
    pop %r15
    pop %r14
    pop %r13
    pop %r12
    pop %rbp
    pop %rbx
    pop %r9
    pop %r8
    pop %r10
    pop %gs:CELL_RDX
    pop %rsi
    pop %rdi
    pop %gs:CELL_RAX
    pop %gs:CELL_RCX
    mov (%rsp), %r11
    popf
    movl $0, 8(%rsp)                    // TASK_BUSY
    pop %rsp
    mov $KEY_CLOSED, %eax
    mov $0, %ecx
    mov $0, %edx
label ipmon_closes_key
    wrpkru
    // Whoever jumps to the instruction above with another value gets no further.
    lea -KEY_CLOSED(%rax), %ecx
    jrcxz 2f
abort:
    ud2
2:  mov %gs:CELL_RAX, %rax
    mov %gs:CELL_RDX, %rdx
    mov %gs:CELL_RCX, %rcx
    jmp *%rcx

// ghumvee starts each task here, with the key open and rsp at its TaskState.
label ipmon_start
    mov %rsp, %rdi
    call ipmon_start_task
    jmp leave

// (number, arguments, held, result): the only instruction that the filter lets through. If a signal
// comes between the test and the call, ghumvee moves the task to ipmon_fast_abort. If the task dies
// at ipmon_fast_site, ghumvee stores the result for it.
    .p2align 5
label ipmon_fast_call
    push %rbx
    mov %rcx, %rbx
    mov %rdi, %rax
    mov %rsi, %rcx
    mov %rdx, %r11
    load_call %rcx
label ipmon_fast_test
    cmpl $0, (%r11)
    jne ipmon_fast_abort
    syscall
label ipmon_fast_site
    mov %rax, (%rbx)
    pop %rbx
    pop %rcx                            // The kernel has emptied the predictor of returns.
    jmp *%rcx
label ipmon_fast_abort
    mov $RESTART_ALWAYS, %rax
    pop %rbx
    ret

// (number, arguments, stack): sigaltstack and sigreturn look at the program's stack pointer.
label ipmon_lockstep_call
    push %rbx
    mov %rsp, %rbx
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rcx
    load_call %rcx
    syscall
label ipmon_lockstep_site
    mov %rbx, %rsp
    pop %rbx
    ret

// A call that ghumvee puts in the place of a lockstep call may return here. Then the stop that
// brings its result, in rdi, can also take the next call. The first `syscall` is for the kernel,
// which steps back to restart a call.
    syscall
label ipmon_relay
    mov %rax, %rdi
    xor %eax, %eax
    syscall
    ud2

// A close that ends such a series needs no stop after it. The lockstep call's result is in rsi.
label ipmon_relay_end
    mov %rsi, %rax
    jmp ipmon_lockstep_site

// The request and its answer are in TaskState, where only IP-MON can reach them.
label ipmon_request
    xor %eax, %eax
    xor %r9d, %r9d
    syscall
label ipmon_request_site
    ret

// A stop with the key closed, for delivering signals. ghumvee also injects its own calls here.
label ipmon_stop
    syscall
label ipmon_stop_site
    ud2

// Where a replica hangs for a rehearsal.
label ipmon_spin
    jmp ipmon_spin

// (to, from, size): returns how many bytes were not copied. When an instruction that is labelled
// as an access faults, ghumvee moves the task to ipmon_copy_end. See memcpy for why this may move
// words. A fault in those leads to ipmon_words_end, and the bytes then find its exact place.
    .p2align 6
label ipmon_copy
    mov %rdx, %rcx
    lea -1(%rdi), %r8
    sub %rsi, %r8
    test $0xfe0, %r8d
    jnz ipmon_copy_access
    add %rdi, %rdx
    shr $3, %rcx
label ipmon_words_access
    rep movsq
label ipmon_words_end
    mov %rdx, %rcx
    sub %rdi, %rcx
label ipmon_copy_access
    rep movsb
label ipmon_copy_end
    mov %rcx, %rax
    ret

// (address): returns 0 if the byte can be written.
label ipmon_probe
    mov $1, %ecx
label ipmon_probe_access
    lock orb $0, (%rdi)
    xor %eax, %eax
    ret

// (address, pages): returns 0 if that many pages, at least one, can be read.
label ipmon_peek
    mov %rsi, %rcx
label ipmon_peek_access
    cmpb $0, (%rdi)
    add $4096, %rdi
    dec %rcx
    jnz ipmon_peek_access
    xor %eax, %eax
    ret

.section .note.GNU-stack, "", @progbits
