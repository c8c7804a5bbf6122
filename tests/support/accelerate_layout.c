// Compiles only if the kernels' declarations agree with Apple's own. It needs a Mac's SDK.
#include <Accelerate/Accelerate.h>
#include <stddef.h>

#include "../../kernels/accelerate/accelerate.h"

#define SAME_SIZE(ours, apples) _Static_assert(sizeof(struct ours) == sizeof(apples), #apples)
#define SAME_PLACE(ours, our_field, apples, field) \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(apples, field), #field)

SAME_SIZE(sparse_matrix, SparseMatrix_Float);
SAME_PLACE(sparse_matrix, structure.column_starts, SparseMatrix_Float, structure.columnStarts);
SAME_PLACE(sparse_matrix, structure.row_indices, SparseMatrix_Float, structure.rowIndices);
SAME_PLACE(sparse_matrix, structure.block_size, SparseMatrix_Float, structure.blockSize);
SAME_PLACE(sparse_matrix, data, SparseMatrix_Float, data);
SAME_SIZE(dense_matrix, DenseMatrix_Float);
SAME_PLACE(dense_matrix, column_stride, DenseMatrix_Float, columnStride);
SAME_PLACE(dense_matrix, data, DenseMatrix_Float, data);
SAME_SIZE(bnns_array, BNNSNDArrayDescriptor);
SAME_PLACE(bnns_array, stride, BNNSNDArrayDescriptor, stride);
SAME_PLACE(bnns_array, data_type, BNNSNDArrayDescriptor, data_type);
SAME_PLACE(bnns_array, data_scale, BNNSNDArrayDescriptor, data_scale);
_Static_assert((long)LAYOUT_3D_FIRST_MAJOR == (long)BNNSDataLayout3DFirstMajor, "layout");
_Static_assert((long)DATA_TYPE_FLOAT32 == (long)BNNSDataTypeFloat32, "data type");
_Static_assert(sizeof(vDSP_Stride) == sizeof(long) && sizeof(vDSP_Length) == sizeof(long), "vDSP's integers");
