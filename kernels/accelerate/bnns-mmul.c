// A batch of three float matrix products, 3×4×2 by 3×2×2, by BNNSMatMul.
#include <math.h>

#include "../kernel.h"
#include "accelerate.h"

enum { BATCH = 3, ROWS = 4, INNER = 2, COLUMNS = 2, CELLS = BATCH * ROWS * COLUMNS };

struct state {
    float left_values[BATCH * ROWS * INNER], right_values[BATCH * INNER * COLUMNS], product_values[CELLS];
    struct bnns_array left, right, product;
    void *workspace;
    uint64_t done;
};

static bnns_matmul_function *multiply;

static struct bnns_array tensor(float *values, size_t rows, size_t columns) {
    return (struct bnns_array){.layout = LAYOUT_3D_FIRST_MAJOR,
                               .size = {BATCH, rows, columns},
                               .data = values,
                               .data_type = DATA_TYPE_FLOAT32,
                               .data_scale = 1};
}

static int multiply_once(struct state *state) {
    return multiply(false, false, 1, &state->left, &state->right, &state->product, state->workspace, NULL);
}

const char *kernel_prepare(void *memory) {
    struct state *state = memory;
    bnns_workspace_function *workspace_size = accelerate_function("BNNSMatMulWorkspaceSize");
    multiply = accelerate_function("BNNSMatMul");
    if (!multiply || !workspace_size) return NEEDS_ACCELERATE("BNNSMatMul", "13");
    fill_operands(state->left_values, BATCH * ROWS * INNER, state->right_values, BATCH * INNER * COLUMNS);
    state->left = tensor(state->left_values, ROWS, INNER);
    state->right = tensor(state->right_values, INNER, COLUMNS);
    state->product = tensor(state->product_values, ROWS, COLUMNS);
    // Given no workspace, BNNS would allocate one in every loop.
    ssize_t bytes = workspace_size(false, false, 1, &state->left, &state->right, &state->product, NULL);
    bool accepted = bytes >= 0 && (state->workspace = malloc((size_t)bytes + 1)) && multiply_once(state) == 0;
    return accepted ? NULL : "BNNSMatMul refused its tensors on this macOS";
}

double kernel_run(void *memory, uint64_t loops) {
    struct state *state = memory;
    for (uint64_t loop = 0; loop < loops; loop++)
        if (multiply_once(state) != 0) return NAN;
    return take_checksum(state->product_values, CELLS, state->done += loops);
}
