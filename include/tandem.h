/* Annotations for programs that run under tandem. See docs/threads.md.
 *
 * Each is one no-op instruction, which tandem rewrites when it loads the code. There is no library
 * to link, and outside tandem, or on another architecture, the annotations do nothing.
 */
#ifndef TANDEM_H
#define TANDEM_H

#include <stddef.h>

/* Not part of the interface. */
static __inline__ void tandem_annotate_(long number, long operation, const volatile void* address,
                                        size_t size) {
#if defined(__x86_64__) && !defined(__ILP32__)
  register long r10 __asm__("r10") = operation;
  __asm__ __volatile__(".byte 0x0f, 0x1f, 0x84, 0x00, 0x0f, 0x31, 0x54, 0x4d"
                       : "+a"(number)
                       : "r"(r10), "D"(address), "S"(size)
                       : "rcx", "r11", "memory");
#else
  (void)number, (void)operation, (void)address, (void)size;
#endif
}

/* Regions on the same object run one at a time, and in the same order in every replica. Put one
 * round each piece of lock-free code. `object` is only a name: any address will do, and NULL too.
 *
 * A region is no lock. Others may run while it makes a system call, spins with `pause`, or is in a
 * lock function or another region.
 */
static __inline__ void tandem_region_begin(const volatile void* object) {
  tandem_annotate_(1002, 0, object, 0);
}

/* Ends the calling thread's innermost region. */
static __inline__ void tandem_region_end(void) { tandem_annotate_(1002, 0x80, NULL, 0); }

/* The calling thread's next system call runs only after all replicas have made it, whatever the
 * policy says. Calls that only read a clock, wait or map memory do not count.
 */
static __inline__ void tandem_confirm_next(void) { tandem_annotate_(1002, 1, NULL, 0); }

/* Gives every replica the leader's `size` bytes at `buffer`, as if they were input. What they held
 * is not compared, and pointers among them are valid in the leader only.
 */
static __inline__ void tandem_replicate(void* buffer, size_t size) {
  tandem_annotate_(1003, 0, buffer, size);
}

#endif
