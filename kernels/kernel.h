// What the harness asks of a kernel. Each kernel is a library of its own, so one that will not build or
// load takes no other with it.
#ifndef COREWATT_KERNEL_H
#define COREWATT_KERNEL_H

#include <stdint.h>

// Each thread has this much state to itself, zeroed at first and aligned to a cache line.
#define KERNEL_STATE_BYTES 8192

// Optional. Takes a kernel's settings, if it was given any, before anything is prepared. NULL follows the last.
void kernel_configure(char **settings);

// Optional. Runs before the clock starts, once for each state and one call at a time.
// Returns NULL, or why the kernel cannot run on this machine.
const char *kernel_prepare(void *state);

// Does `loops` more loops (at least one) and returns the checksum of all loops so far, which must not
// depend on how they were divided between calls.
// In arm64 assembly, `state` is in x0, `loops` in x1 and the result in d0. macOS reserves x18.
double kernel_run(void *state, uint64_t loops);

#endif
