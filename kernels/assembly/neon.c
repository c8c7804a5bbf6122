// A 4-lane 32-bit dot product, one operand of which moves by a step in each loop.
// Checksum: the sum of the last product of each lap, the unfinished lap included.
#include "../kernel.h"

// A float that is added to for ever stops changing after 2^24 steps, and still lanes draw less power.
// So the moving operand starts again after each lap.
#define LAP 65536

typedef float lanes __attribute__((vector_size(16)));

struct state {
    lanes moving;
    uint64_t done;
    double finished_laps;
};

static const lanes first = {1.1f, 2.2f, 3.3f, 4.4f};

static float dot_products(lanes *operand, uint64_t loops) {
    const lanes fixed = {0.7f, 1.3f, 1.9f, 2.3f}, step = {0.11f, 0.13f, 0.17f, 0.19f};
    lanes moving = *operand, dot;
#if defined(__aarch64__)
    __asm__ volatile(".p2align 5\n"
                     "1: fmul  %[dot].4s, %[moving].4s, %[fixed].4s\n"
                     "   faddp %[dot].4s, %[dot].4s, %[dot].4s\n"
                     "   faddp %[dot].4s, %[dot].4s, %[dot].4s\n"
                     "   fadd  %[moving].4s, %[moving].4s, %[step].4s\n"
                     "   subs  %[loops], %[loops], #1\n"
                     "   b.ne  1b\n"
                     : [dot] "=&w"(dot), [moving] "+&w"(moving), [loops] "+&r"(loops)
                     : [fixed] "w"(fixed), [step] "w"(step)
                     : "cc");
#elif defined(__x86_64__)
    __asm__ volatile(".p2align 5\n"
                     "1: movaps %[moving], %[dot]\n"
                     "   mulps  %[fixed], %[dot]\n"
                     "   haddps %[dot], %[dot]\n"
                     "   haddps %[dot], %[dot]\n"
                     "   addps  %[step], %[moving]\n"
                     "   subq   $1, %[loops]\n"
                     "   jnz    1b\n"
                     : [dot] "=&x"(dot), [moving] "+&x"(moving), [loops] "+&r"(loops)
                     : [fixed] "x"(fixed), [step] "x"(step)
                     : "cc");
#else
#error "this kernel is written for AArch64 and x86-64 only"
#endif
    *operand = moving;
    return dot[0];
}

double kernel_run(void *memory, uint64_t loops) {
    struct state *state = memory;
    double checksum = 0;
    while (loops) {
        uint64_t room = LAP - state->done % LAP, now = loops < room ? loops : room;
        if (room == LAP) state->moving = first;
        checksum = state->finished_laps + dot_products(&state->moving, now);
        if (now == room) state->finished_laps = checksum;
        state->done += now;
        loops -= now;
    }
    return checksum;
}
