#define _GNU_SOURCE
#include "platform.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t thread_cpu_ns(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
int64_t process_cpu_ns(void) { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

#ifdef __APPLE__
#include <libproc.h>
#include <mach/mach_time.h>
#include <pthread.h>
#include <pthread/qos.h>

int64_t uptime_ns(void) { return read_clock(CLOCK_UPTIME_RAW); }

int current_cpu(void) {
    size_t cpu;
    return pthread_cpu_number_np(&cpu) == 0 ? (int)cpu : -1;
}

int set_thread_qos(int qos) { return pthread_set_qos_class_self_np((qos_class_t)qos, 0); }

int thread_qos(void) { return (int)qos_class_self(); }

static int64_t ticks_to_ns(uint64_t ticks) {
    mach_timebase_info_data_t scale;
    mach_timebase_info(&scale);
    return (int64_t)((double)ticks * scale.numer / scale.denom);
}

void read_counters(int pid, struct counters *counters) {
    *counters = NO_COUNTERS;
    struct rusage_info_v4 usage;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V4, (rusage_info_t *)&usage) != 0) return;
    // A virtual machine has no performance counters, and reports zeros.
    if (usage.ri_cycles) counters->cycles = (int64_t)usage.ri_cycles;
    counters->children_ns = ticks_to_ns(usage.ri_child_user_time + usage.ri_child_system_time);
#ifdef RUSAGE_INFO_V6  // From the macOS 13 SDK; an older system refuses the call.
    struct rusage_info_v6 newer;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V6, (rusage_info_t *)&newer) != 0) return;
    if (newer.ri_energy_nj) counters->energy_nj = (int64_t)newer.ri_energy_nj;
#ifdef __aarch64__
    if (usage.ri_cycles) counters->p_core_ns = ticks_to_ns(newer.ri_user_ptime + newer.ri_system_ptime);
#endif
#endif
}

#else
#include <sched.h>

int64_t uptime_ns(void) { return read_clock(CLOCK_MONOTONIC); }

int current_cpu(void) { return sched_getcpu(); }

// Linux keeps a nice value for each thread, and only root may lower one. So count up from the main thread's.
int set_thread_qos(int qos) {
    int nicer = qos == BACKGROUND ? 19 : qos == UTILITY ? 10 : qos == USER_INITIATED ? 5 : 0;
    return setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, (id_t)getpid()) + nicer) == 0 ? 0 : errno;
}

int thread_qos(void) { return getpriority(PRIO_PROCESS, 0); }

void read_counters(int pid, struct counters *counters) {
    (void)pid;
    *counters = NO_COUNTERS;
}
#endif
