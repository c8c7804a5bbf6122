// Stands in for Accelerate. It does not include the kernels' declarations: its types are laid out anew from
// Apple's headers, bit-fields and all, so a kernel that disagrees with them gets a wrong answer or an abort.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

static _Atomic long calls;

// Called by a test, to see that every loop reached the library.
long stand_in_calls(void) { return calls; }

static void require(bool condition) {
    if (!condition) abort();
}

void vDSP_mmul(const float *a, long ia, const float *b, long ib, float *c, long ic, unsigned long m,
               unsigned long n, unsigned long p) {
    calls++;
    for (unsigned long row = 0; row < m; row++)
        for (unsigned long column = 0; column < n; column++) {
            float sum = 0;
            for (unsigned long k = 0; k < p; k++) sum += a[(row * p + k) * ia] * b[(k * n + column) * ib];
            c[(row * n + column) * ic] = sum;
        }
}

typedef struct {
    bool transpose : 1;
    unsigned char triangle : 1;
    unsigned kind : 2;
    unsigned reserved : 11;
    bool allocated_by_sparse : 1;
} Attributes;

typedef struct {
    int rows, columns;
    long *column_starts;
    int *row_indices;
    Attributes attributes;
    uint8_t block_size;
} Structure;

typedef struct {
    Structure structure;
    float *data;
} Sparse;

typedef struct {
    int rows, columns, column_stride;
    Attributes attributes;
    float *data;
} Dense;

_Static_assert(sizeof(Attributes) == 4 && sizeof(Sparse) == 40 && sizeof(Dense) == 24, "Apple's sizes");

static bool plain(Attributes given) { return !given.transpose && !given.kind && !given.allocated_by_sparse; }

void _SparseSpMV_Float(float alpha, Sparse a, Dense x, bool accumulate, Dense y) {
    const Structure *shape = &a.structure;
    calls++;
    require(shape->block_size == 1 && plain(shape->attributes) && plain(x.attributes) && plain(y.attributes));
    require(shape->columns == x.rows && shape->rows == y.rows && x.columns == y.columns);
    for (int column = 0; column < y.columns; column++) {
        float *in = x.data + column * x.column_stride, *out = y.data + column * y.column_stride;
        for (int row = 0; row < y.rows && !accumulate; row++) out[row] = 0;
        for (int k = 0; k < shape->columns; k++)
            for (long entry = shape->column_starts[k]; entry < shape->column_starts[k + 1]; entry++)
                out[shape->row_indices[entry]] += alpha * a.data[entry] * in[k];
    }
}

typedef struct {
    uint32_t flags;
    uint32_t layout;
    size_t size[8];
    size_t stride[8];
    void *data;
    uint32_t data_type;
    void *table_data;
    uint32_t table_data_type;
    float data_scale;
    float data_bias;
} Descriptor;

_Static_assert(sizeof(Descriptor) == 176, "Apple's size");

enum { WORKSPACE_BYTES = 64 };

static bool contiguous_floats(const Descriptor *tensor) {
    return !tensor->flags && tensor->layout == 0x38001 && tensor->data_type == (0x10000 | 32) &&
           !tensor->stride[0] && !tensor->stride[1] && !tensor->stride[2] && !tensor->table_data;
}

ssize_t BNNSMatMulWorkspaceSize(bool transpose_a, bool transpose_b, float alpha, const Descriptor *a,
                                const Descriptor *b, const Descriptor *c, const void *parameters) {
    bool fits = a->size[0] == b->size[0] && a->size[0] == c->size[0] && a->size[2] == b->size[1] &&
                a->size[1] == c->size[1] && b->size[2] == c->size[2];
    bool simple = !transpose_a && !transpose_b && alpha == 1 && !parameters && !getenv("STAND_IN_REFUSES");
    bool floats = contiguous_floats(a) && contiguous_floats(b) && contiguous_floats(c);
    return fits && simple && floats ? WORKSPACE_BYTES : -1;
}

int BNNSMatMul(bool transpose_a, bool transpose_b, float alpha, const Descriptor *a, const Descriptor *b,
               const Descriptor *c, void *workspace, const void *parameters) {
    calls++;
    if (BNNSMatMulWorkspaceSize(transpose_a, transpose_b, alpha, a, b, c, parameters) < 0) return -1;
    ((char *)workspace)[WORKSPACE_BYTES - 1] = 1;
    size_t m = a->size[1], p = a->size[2], n = b->size[2];
    for (size_t batch = 0; batch < a->size[0]; batch++)
        vDSP_mmul((float *)a->data + batch * m * p, 1, (float *)b->data + batch * p * n, 1,
                  (float *)c->data + batch * m * n, 1, m, n, p);
    calls -= (long)a->size[0];
    return 0;
}
