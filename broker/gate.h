// How program code enters IP-MON. Assembly includes this file too.
//
// With the registers set as for `syscall`, put the return address in rcx and `jmp *%gs:CELL_GATE`.
// As with `syscall`, only rax, rcx and r11 change, and the stack is not touched. The two bytes
// before the return address must be a `syscall` instruction, because the kernel steps back to
// there to restart a call after a signal.
#pragma once

// The GS base of each task points at its cell. The program can write to it, so nothing in it is
// trusted.
#define CELL_GATE 0   // IP-MON's entry.
#define CELL_SPINS 8  // 32 bits for counting `pause` instructions.
#define CELL_SLOT 12  // The task's slot, times 65536.
#define CELL_RAX 16   // Registers that `wrpkru` needs, while the key turns.
#define CELL_RCX 24
#define CELL_RDX 32
#define CELL_ORDERS_FUNCTIONS 40  // A byte each: whether these stubs have to tell the agent.
#define CELL_ORDERS_ATOMICS 41
#define CELL_ALLOCATOR 48  // The entry of a follower's own allocator, or 0.
#define CELL_MAILBOX 64    // For what ghumvee injects while the key is closed.
#define CELL_BYTES 128
