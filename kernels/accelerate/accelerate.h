// The parts of Accelerate that the kernels call, declared as in Apple's vDSP.h, Sparse/Solve.h and BNNS
// headers. They are looked up when a kernel is prepared, so that the kernels build without the framework
// and one that a given macOS lacks is merely unavailable.
#ifndef COREWATT_ACCELERATE_H
#define COREWATT_ACCELERATE_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

typedef void vdsp_mmul_function(const float *a, long a_stride, const float *b, long b_stride, float *c,
                                long c_stride, unsigned long m, unsigned long n, unsigned long p);

// SparseMatrix_Float: compressed sparse columns. Its attributes are bit-fields, all 0 for a plain matrix.
struct sparse_matrix {
    struct {
        int rows, columns;
        long *column_starts;
        int *row_indices;
        uint32_t attributes;
        uint8_t block_size;
    } structure;
    float *data;
};

// DenseMatrix_Float: column after column.
struct dense_matrix {
    int rows, columns, column_stride;
    uint32_t attributes;
    float *data;
};

typedef void sparse_spmv_function(float alpha, struct sparse_matrix a, struct dense_matrix x, bool accumulate,
                                  struct dense_matrix y);

// BNNSNDArrayDescriptor. Strides of 0 mean that the values are contiguous.
struct bnns_array {
    uint32_t flags, layout;
    size_t size[8], stride[8];
    void *data;
    uint32_t data_type;
    void *table_data;
    uint32_t table_data_type;
    float data_scale, data_bias;
};

enum { LAYOUT_3D_FIRST_MAJOR = 0x38001, DATA_TYPE_FLOAT32 = 0x10020 };

typedef ssize_t bnns_workspace_function(bool transpose_a, bool transpose_b, float alpha,
                                        const struct bnns_array *a, const struct bnns_array *b,
                                        const struct bnns_array *output, const void *parameters);
typedef int bnns_matmul_function(bool transpose_a, bool transpose_b, float alpha, const struct bnns_array *a,
                                 const struct bnns_array *b, const struct bnns_array *output, void *workspace,
                                 const void *parameters);

#define NEEDS_ACCELERATE(function, macos) "it needs Accelerate's " function " (macOS " macos " or later)"

static inline void *accelerate_function(const char *name) {
    const char *stand_in = getenv("COREWATT_ACCELERATE");
    const char *framework = "/System/Library/Frameworks/Accelerate.framework/Accelerate";
    void *library = dlopen(stand_in && *stand_in ? stand_in : framework, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

// Eighths and quarters, so that a product is exact in whatever order it is summed.
static inline void fill_operands(float *left, size_t left_count, float *right, size_t right_count) {
    for (size_t index = 0; index < left_count; index++) left[index] = (float)(index * 7 % 13 + 1) / 8;
    for (size_t index = 0; index < right_count; index++) right[index] = (float)(index * 5 % 11 + 1) / 4;
}

// The loops so far, times a sum of the product that tells each position from the others. It clears the
// product for the next chunk. Reading it in every loop would make the core wait for the matrix unit.
static inline double take_checksum(float *product, size_t count, uint64_t loops) {
    double sum = 0;
    for (size_t index = 0; index < count; index++) sum += (double)(index + 1) * product[index];
    memset(product, 0, count * sizeof *product);
    return sum * (double)loops;
}

#endif
