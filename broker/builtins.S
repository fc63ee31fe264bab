// What the compiler calls by itself, for the programs that have no libc.
    .text
    .globl memcpy, memset
    .hidden memcpy, memset

memcpy:
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

memset:
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
