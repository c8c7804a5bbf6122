// The count and branch that every assembly kernel has, and nothing else. Checksum: the loops done.
#include "../kernel.h"

double kernel_run(void *state, uint64_t loops) {
    uint64_t *done = state, left = loops;
#if defined(__aarch64__)
    __asm__ volatile(".p2align 5\n"
                     "1: subs %[left], %[left], #1\n"
                     "   b.ne 1b\n"
                     : [left] "+r"(left)
                     :
                     : "cc");
#elif defined(__x86_64__)
    __asm__ volatile(".p2align 5\n"
                     "1: subq $1, %[left]\n"
                     "   jnz 1b\n"
                     : [left] "+r"(left)
                     :
                     : "cc");
#else
#error "this kernel is written for AArch64 and x86-64 only"
#endif
    *done += loops - left;
    return (double)*done;
}
