// The way from a detoured function into a follower's allocator, and from there to ghumvee.
//
// The allocator works on a stack of its own and restores every register, and the program's function
// runs at the depth at which it would anyway. So the call leaves the same leftovers as in the
// leader, which crash reports print and the handling of spin loops compares.
#define STACK_TOP (__ehdr_start + (2 << 20))
#define GO_ON 1

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

// Gives `function` the Registers of calls.cc, and compares its result with GO_ON.
.macro on_own_stack function
    mov %rsp, STACK_TOP - 8(%rip)
    lea STACK_TOP - 8(%rip), %rsp
    .irp register, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    push %\register
    .endr
    mov %rsp, %rdi
    call \function
    cmp $GO_ON, %al
    .irp register, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rsp
    pop %\register
    .endr
.endm

    .hidden __ehdr_start
    .text
// With the function's arguments, its Function in r10, the address at which it goes on in r11, and
// its library's malloc_usable_size in rax.
label heap_entry
    on_own_stack heap_before_call
    ja heap_request
    jb 1f
    jmp *%r11
1:  lea 8(%rsp), %rsp
    call *%r11
label heap_return
    lea -8(%rsp), %rsp
    on_own_stack heap_after_call
    ret

// The filter stops any call from here, and ghumvee goes by the arguments alone.
label heap_request
    mov %rcx, %r10
    xor %eax, %eax
    syscall
label heap_request_site
    ret

.section .note.GNU-stack, "", @progbits
