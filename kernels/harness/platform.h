// What differs between macOS and Linux for a working thread. Python's workloads call this too.
#ifndef COREWATT_PLATFORM_H
#define COREWATT_PLATFORM_H

#include <stdint.h>

enum { BACKGROUND = 9, UTILITY = 17, USER_INITIATED = 25, USER_INTERACTIVE = 33 };

// What macOS has counted for a process so far. A counter that the system lacks is -1.
struct counters {
    int64_t p_core_ns, cycles, energy_nj, children_ns;
};
#define NO_COUNTERS ((struct counters){-1, -1, -1, -1})

// The clock of collector/clock.py.
int64_t uptime_ns(void);
int64_t thread_cpu_ns(void);
int64_t process_cpu_ns(void);

// The CPU that the calling thread is on, or -1.
int current_cpu(void);

// Gives the calling thread a QoS class, on Linux a nice value. Returns 0 or an error number.
int set_thread_qos(int qos);
// Reads that back. On macOS the answer is only what was asked for: see `thread_priority`.
int thread_qos(void);
// The base priority that macOS really gives the calling thread, or -1.
int thread_priority(void);

// A sleep that ends on time at any QoS. Each thread needs a timer of its own.
// `open_timer` returns 0 or an error number.
int open_timer(int *timer);
void sleep_on(int timer, int64_t length_ns);

void read_counters(int pid, struct counters *counters);

#endif
