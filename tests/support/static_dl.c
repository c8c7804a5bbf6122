// dlopen and dlsym for a static program that holds the harness, one kernel and the Accelerate stand-in.
// qemu-user can run that without an AArch64 system's libraries.
#include <stddef.h>
#include <string.h>

#define SYMBOLS(X) \
    X(kernel_configure) X(kernel_prepare) X(kernel_run) \
    X(vDSP_mmul) X(_SparseSpMV_Float) X(BNNSMatMul) X(BNNSMatMulWorkspaceSize)
#define DECLARE(symbol) extern void symbol(void) __attribute__((weak));
#define FIND(symbol) \
    if (strcmp(name, #symbol) == 0) return (void *)symbol;

SYMBOLS(DECLARE)

void *static_dlopen(const char *path, int flags) {
    (void)flags;
    return (void *)path;
}

void *static_dlsym(void *library, const char *name) {
    (void)library;
    SYMBOLS(FIND)
    return NULL;
}
