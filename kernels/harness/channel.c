#define _GNU_SOURCE
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

// A fork of corewatt may hold the socket open after corewatt has died, so look at the parent this often too.
#define PARENT_CHECK_NS 500000000
#define CLOSE_ENOUGH_NS 200000

FILE *channel;
static int orders, wake_pipe[2];
static pid_t parent;
static int64_t start_ns;

void open_channel(int descriptor) {
    parent = getppid();
    // The lowest free number, because select cannot watch a high one.
    orders = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    channel = fdopen(orders, "w");
    if (!channel) _exit(2);
    close(descriptor);
    if (pipe(wake_pipe) != 0) fail("cannot make a pipe", strerror(errno));
    for (int end = 0; end < 2; end++) {
        fcntl(wake_pipe[end], F_SETFD, FD_CLOEXEC);
        fcntl(wake_pipe[end], F_SETFL, O_NONBLOCK);
    }
}

void wake(void) {
    int saved = errno;
    if (write(wake_pipe[1], "", 1) < 0) errno = saved;  // A full pipe wakes the reader as well.
}

enum event wait_for_event(int64_t deadline_ns) {
    for (;;) {
        int64_t left_ns = deadline_ns - uptime_ns();
        if (left_ns <= 0) return TIME_IS_UP;
        // The system may stretch a sleep by a share of its length, so close in on the deadline.
        int64_t sleep_ns = left_ns > CLOSE_ENOUGH_NS ? left_ns / 4 * 3 : left_ns;
        struct timespec timeout = {0, sleep_ns < PARENT_CHECK_NS ? sleep_ns : PARENT_CHECK_NS};
        fd_set readable;
        FD_ZERO(&readable);
        FD_SET(orders, &readable);
        FD_SET(wake_pipe[0], &readable);
        int highest = orders > wake_pipe[0] ? orders : wake_pipe[0];
        int ready = pselect(highest + 1, &readable, NULL, NULL, &timeout, NULL);
        if (getppid() != parent) return ABANDONED;
        if (ready <= 0) continue;
        char wakes[64];
        if (read(wake_pipe[0], wakes, sizeof wakes) > 0) return WOKEN;
        int64_t order;
        if (recv(orders, &order, sizeof order, MSG_WAITALL) != sizeof order) return ABANDONED;
        if (!order) return STOP;
        start_ns = order;
        return GO;
    }
}

enum event wait_for_start(void) {
    enum event event = wait_for_event(NEVER);
    if (event == GO) event = wait_for_event(start_ns);
    return event == TIME_IS_UP ? GO : event == ABANDONED ? ABANDONED : STOP;
}

static void write_list(const int64_t *values, int count) {
    for (int index = 0; index < count; index++) fprintf(channel, "%c%" PRId64, index ? ',' : '[', values[index]);
    fputc(']', channel);
}

void write_counters(const struct counters *before, const struct counters *after) {
    fputs("\"counters\":[", channel);
    write_list(before->values, COUNTERS);
    fputc(',', channel);
    write_list(after->values, COUNTERS);
    fputc(']', channel);
}

static void write_tiers(const struct thread_counters *counters) {
    fputc('[', channel);
    for (int tier = 0; tier < counters->tiers; tier++) {
        if (tier) fputc(',', channel);
        write_list(counters->values[tier], TIER_COUNTERS);
    }
    fputc(']', channel);
}

void write_thread_counters(const struct thread_counters *before, const struct thread_counters *after) {
    fputs("\"counters\":[", channel);
    write_tiers(before);
    fputc(',', channel);
    write_tiers(after);
    fputc(']', channel);
}

void end_message(void) {
    fputc('\n', channel);
    fflush(channel);
}

static void write_escaped(const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++)
        fprintf(channel, *next < ' ' || *next == '"' || *next == '\\' ? "\\u%04x" : "%c", *next);
}

void fail(const char *what, const char *why) {
    fputs("{\"error\":\"", channel);
    write_escaped(what);
    if (why) {
        fputs(": ", channel);
        write_escaped(why);
    }
    fputs("\"}", channel);
    end_message();
    _exit(1);
}
