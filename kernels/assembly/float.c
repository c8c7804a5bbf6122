// A dependent chain of doubles: x = (fma(x, 1.7, 2.3) - 0.6) / 1.7 + 0.1, which gains about 1.1 a loop.
// Checksum: x.
#include <stddef.h>

#include "../kernel.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

const char *kernel_prepare(void *state) {
    *(double *)state = 1.0;
#if defined(__x86_64__)
    const unsigned needed = bit_FMA | bit_AVX | bit_OSXSAVE;
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || (ecx & needed) != needed)
        return "this CPU has no fused multiply-add (under Rosetta, install an arm64 Python instead)";
#endif
    return NULL;
}

double kernel_run(void *state, uint64_t loops) {
    double x = *(double *)state;
    const double scale = 1.7, plus = 2.3, minus = 0.6, step = 0.1;
#if defined(__aarch64__)
    __asm__ volatile(".p2align 5\n"
                     "1: fmadd %d[x], %d[x], %d[scale], %d[plus]\n"
                     "   fsub  %d[x], %d[x], %d[minus]\n"
                     "   fdiv  %d[x], %d[x], %d[scale]\n"
                     "   fadd  %d[x], %d[x], %d[step]\n"
                     "   subs  %[loops], %[loops], #1\n"
                     "   b.ne  1b\n"
                     : [x] "+&w"(x), [loops] "+&r"(loops)
                     : [scale] "w"(scale), [plus] "w"(plus), [minus] "w"(minus), [step] "w"(step)
                     : "cc");
#elif defined(__x86_64__)
    __asm__ volatile(".p2align 5\n"
                     "1: vfmadd213sd %[plus], %[scale], %[x]\n"
                     "   vsubsd %[minus], %[x], %[x]\n"
                     "   vdivsd %[scale], %[x], %[x]\n"
                     "   vaddsd %[step], %[x], %[x]\n"
                     "   subq   $1, %[loops]\n"
                     "   jnz    1b\n"
                     : [x] "+&x"(x), [loops] "+&r"(loops)
                     : [scale] "x"(scale), [plus] "x"(plus), [minus] "x"(minus), [step] "x"(step)
                     : "cc");
#else
#error "this kernel is written for AArch64 and x86-64 only"
#endif
    return *(double *)state = x;
}
