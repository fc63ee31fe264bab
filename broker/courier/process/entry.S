// The courier's ways to the kernel.

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro load_call
    mov %rdi, %rax
    mov %rsi, %rcx
    mov 0(%rcx), %rdi
    mov 8(%rcx), %rsi
    mov 16(%rcx), %rdx
    mov 24(%rcx), %r10
    mov 32(%rcx), %r8
    mov 40(%rcx), %r9
.endm

    .text
// (number, arguments): the only instruction of the courier that the replicas' filter lets through.
label courier_call
    load_call
    syscall
label courier_call_site
    ret

// (number, arguments): stops in ghumvee, which also injects its own calls here.
label courier_trap
    load_call
label courier_stop
    syscall
    ret

.section .note.GNU-stack, "", @progbits
