// A sparse 4×4 matrix with four entries by a dense 4×2. SparseMultiply is an inline function of Apple's
// header that checks the shapes and calls _SparseSpMV_Float, so this calls that.
#include "../kernel.h"
#include "accelerate.h"

enum { SIDE = 4, ENTRIES = 4, COLUMNS = 2, CELLS = SIDE * COLUMNS };

struct state {
    float entries[ENTRIES], right[CELLS], product[CELLS];
    uint64_t done;
};

// The entries are at (0, 0), (3, 0), (2, 1) and (1, 3).
static long column_starts[SIDE + 1] = {0, 2, 3, 3, 4};
static int row_indices[ENTRIES] = {0, 3, 2, 1};

static sparse_spmv_function *multiply;

const char *kernel_prepare(void *memory) {
    struct state *state = memory;
    fill_operands(state->entries, ENTRIES, state->right, CELLS);
    multiply = accelerate_function("_SparseSpMV_Float");
    return multiply ? NULL : NEEDS_ACCELERATE("SparseMultiply", "11");
}

double kernel_run(void *memory, uint64_t loops) {
    struct state *state = memory;
    const struct sparse_matrix left = {{SIDE, SIDE, column_starts, row_indices, 0, 1}, state->entries};
    const struct dense_matrix right = {SIDE, COLUMNS, SIDE, 0, state->right};
    const struct dense_matrix product = {SIDE, COLUMNS, SIDE, 0, state->product};
    for (uint64_t loop = 0; loop < loops; loop++) multiply(1, left, right, false, product);
    return take_checksum(state->product, CELLS, state->done += loops);
}
