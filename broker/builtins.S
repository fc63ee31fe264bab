// What the compiler calls by itself, for the programs that have no libc.
    .text
    .globl memcpy, memset
    .hidden memcpy, memset

// Some processors move bytes twenty times more slowly to a place that lies up to 31 bytes further
// into its page than the source does. Words do not suffer as much.
    .p2align 6
memcpy:
    mov %rdi, %rax
    mov %rdx, %rcx
    lea -1(%rdi), %r8
    sub %rsi, %r8
    test $0xfe0, %r8d
    jnz 1f
    shr $3, %rcx
    rep movsq
    mov %edx, %ecx
    and $7, %ecx
1:  rep movsb
    ret

memset:
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
