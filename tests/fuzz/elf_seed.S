// A small library with one of everything that the analysis looks for.
.macro function name
    .globl \name
    .type \name, @function
    .balign 16
\name:
    .cfi_startproc
.endm
.macro end_function name
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

function calls
    mov $39, %eax
    syscall
    test %eax, %eax
    js 1f
    xor %eax, %eax
1:  syscall
    lea calls_end(%rip), %rdi
    syscall
calls_end:
end_function calls

function inputs
1:  rdtsc
    rdtscp
    rdrand %rax
    rdpid %rcx
    cpuid
    pause
    jnz 1b
    jmp *%rax
end_function inputs

function gadgets
    wrpkru
    xrstor 64(%rsp)
    xrstor (%rdi)
    rol $15, %eax
    add %ebp, %edi
    mov $0xef010f, %eax
    lea 0x2fae0f(%rip), %rax
    .byte 0xe8, 0x0f, 0xae, 0x2f, 0x00
end_function gadgets

function RAND_bytes
    mov $1, %eax
end_function RAND_bytes

    .section .note.GNU-stack, "", @progbits
