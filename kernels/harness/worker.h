// One thread's share of an in-core load.
#ifndef COREWATT_WORKER_H
#define COREWATT_WORKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "platform.h"

struct job {
    double (*run)(void *state, uint64_t loops);
    int thread_count, qos;
    uint64_t loops;       // For each thread; 0 if the job is timed.
    int64_t duration_ns;  // For each thread; 0 if the job is counted.
    double duty;
    atomic_bool stop;
};

struct visit {
    int64_t since_ns;
    int cpu;
};

struct worker {
    struct job *job;
    void *state;
    int64_t start_ns, end_ns, cpu_ns;
    struct thread_counters before, after;
    uint64_t loops;
    double checksum;
    int qos_read_back, priority;
    int timer;  // Only with a duty cycle.
    bool finished, visits_dropped;
    struct visit *visits;
    size_t visit_count, visit_capacity;
};

// Does the work on the calling thread, and fills in the worker.
void work(struct worker *worker);

#endif
