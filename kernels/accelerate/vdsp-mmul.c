// A 16×16 float matrix product by vDSP_mmul, which on Apple silicon runs on the matrix unit.
#include "../kernel.h"
#include "accelerate.h"

enum { SIDE = 16, CELLS = SIDE * SIDE };

struct state {
    float left[CELLS], right[CELLS], product[CELLS];
    uint64_t done;
};

static vdsp_mmul_function *multiply;

const char *kernel_prepare(void *memory) {
    struct state *state = memory;
    fill_operands(state->left, CELLS, state->right, CELLS);
    multiply = accelerate_function("vDSP_mmul");
    return multiply ? NULL : NEEDS_ACCELERATE("vDSP_mmul", "11");
}

double kernel_run(void *memory, uint64_t loops) {
    struct state *state = memory;
    for (uint64_t loop = 0; loop < loops; loop++)
        multiply(state->left, 1, state->right, 1, state->product, 1, SIDE, SIDE, SIDE);
    return take_checksum(state->product, CELLS, state->done += loops);
}
