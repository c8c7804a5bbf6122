// A dependent chain of 64-bit integers: x = (7x + 23 - 13) / 7 + 2. Checksum: x.
#include <stddef.h>

#include "../kernel.h"

const char *kernel_prepare(void *state) {
    // Some dividers take longer on longer numbers. From here x keeps its length for hours.
    *(int64_t *)state = INT64_C(1) << 44;
    return NULL;
}

double kernel_run(void *state, uint64_t loops) {
    int64_t x = *(int64_t *)state;
    const int64_t scale = 7, plus = 23, minus = 13, step = 2;
#if defined(__aarch64__)
    __asm__ volatile(".p2align 5\n"
                     "1: madd %[x], %[x], %[scale], %[plus]\n"
                     "   sub  %[x], %[x], %[minus]\n"
                     "   sdiv %[x], %[x], %[scale]\n"
                     "   add  %[x], %[x], %[step]\n"
                     "   subs %[loops], %[loops], #1\n"
                     "   b.ne 1b\n"
                     : [x] "+&r"(x), [loops] "+&r"(loops)
                     : [scale] "r"(scale), [plus] "r"(plus), [minus] "r"(minus), [step] "r"(step)
                     : "cc");
#elif defined(__x86_64__)
    // x86-64 has no integer multiply-add, and divides only rdx:rax.
    __asm__ volatile(".p2align 5\n"
                     "1: imulq %[scale], %[x]\n"
                     "   addq  %[plus], %[x]\n"
                     "   subq  %[minus], %[x]\n"
                     "   cqto\n"
                     "   idivq %[scale]\n"
                     "   addq  %[step], %[x]\n"
                     "   subq  $1, %[loops]\n"
                     "   jnz   1b\n"
                     : [x] "+&a"(x), [loops] "+&r"(loops)
                     : [scale] "r"(scale), [plus] "r"(plus), [minus] "r"(minus), [step] "r"(step)
                     : "rdx", "cc");
#else
#error "this kernel is written for AArch64 and x86-64 only"
#endif
    *(int64_t *)state = x;
    return (double)x;
}
