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
#include <mach/mach.h>
#include <mach/mach_time.h>
#include <pthread.h>
#include <pthread/qos.h>
#include <sys/event.h>

int64_t uptime_ns(void) { return read_clock(CLOCK_UPTIME_RAW); }

int current_cpu(void) {
    size_t cpu;
    return pthread_cpu_number_np(&cpu) == 0 ? (int)cpu : -1;
}

int set_thread_qos(int qos) {
    // A terminal's child has no application role, and without one macOS runs both 25 and 33 as 21.
    // A refusal is no error here, because it shows in the thread's priority.
    task_category_policy_data_t policy = {.role = TASK_DEFAULT_APPLICATION};
    task_policy_set(mach_task_self(), TASK_CATEGORY_POLICY, (task_policy_t)&policy, TASK_CATEGORY_POLICY_COUNT);
    return pthread_set_qos_class_self_np((qos_class_t)qos, 0);
}

int thread_qos(void) { return (int)qos_class_self(); }

int thread_priority(void) {
    thread_extended_info_data_t info;
    mach_msg_type_number_t count = THREAD_EXTENDED_INFO_COUNT;
    mach_port_t thread = pthread_mach_thread_np(pthread_self());
    if (thread_info(thread, THREAD_EXTENDED_INFO, (thread_info_t)&info, &count) != KERN_SUCCESS) return -1;
    return info.pth_priority;
}

int open_timer(int *timer) {
    // Each timer is a file descriptor, and a Mac's shell allows only 256, so make room for it.
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
        files.rlim_cur++;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return (*timer = kqueue()) < 0 ? errno : 0;
}

// To save wake-ups, macOS lets a background thread's nanosleep run up to 100 ms over.
void sleep_on(int timer, int64_t length_ns) {
    struct kevent event = {.filter = EVFILT_TIMER,
                           .flags = EV_ADD | EV_ONESHOT,
                           .fflags = NOTE_NSECONDS | NOTE_CRITICAL,
                           .data = length_ns};
    kevent(timer, &event, 1, &event, 1, NULL);
}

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

int thread_priority(void) { return -1; }

int open_timer(int *timer) {
    *timer = -1;
    return 0;
}

void sleep_on(int timer, int64_t length_ns) {
    (void)timer;
    nanosleep(&(struct timespec){length_ns / 1000000000, length_ns % 1000000000}, NULL);
}

void read_counters(int pid, struct counters *counters) {
    (void)pid;
    *counters = NO_COUNTERS;
}
#endif
