// Writes what IOReport, the I/O Registry and the SMC say, as they say it. It interprets nothing, and only reads.
//
//     ioreport-sampler INTERVAL_MS [energy]
//
// It writes a header and a first reading, and then a reading in each interval. With `energy` it leaves residency
// out, and takes a reading for each byte of its input instead. It ends when its input does. lines.py has the format.
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "json.h"
#include "sampler.h"

enum { VERSION = 1, NS_PER_MS = 1000000, LONGEST_MS = 3600000 };

// Temperatures, fans and power. Other keys hold such things as serial numbers.
static const char *const SMC_KEYS[] = {"T[pegf]??", "FNum", "F[0-9]Ac", "F[0-9]Mx", "PSTR", "PDTR", NULL};

static Timebase timebase;
static int pressure_token;
static bool has_pressure;

static int64_t uptime_ns(void) {
    return (int64_t)(apple.mach_absolute_time() * timebase.numerator / timebase.denominator);
}

static void write_header(void) {
    json_open('{');
    json_key("corewatt_ioreport");
    json_integer(VERSION);
    json_key("cpus");
    write_cpus();
    json_key("tables");
    write_tables();
    json_key("smc");
    write_smc_keys();
    json_key("channels");
    write_channel_list();
    json_close('}');
    json_end_line();
}

static void write_reading(void) {
    static int64_t number;
    uint64_t pressure;
    json_open('{');
    json_key("reading");
    json_integer(number++);
    json_key("uptime_ns");
    json_integer(uptime_ns());
    json_key("totals");
    write_totals();
    json_key("smc");
    write_smc_bytes();
    json_key("pressure");
    if (has_pressure && !apple.notify_get_state(pressure_token, &pressure))
        json_integer((int64_t)pressure);
    else
        json_null();
    json_close('}');
    json_end_line();
}

static bool take_a_byte(void) {
    char byte;
    ssize_t count;
    do count = read(STDIN_FILENO, &byte, 1);
    while (count < 0 && errno == EINTR);
    return count > 0;
}

// False if the input ends first.
static bool wait_until(int64_t due_ns) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (int64_t left_ns; (left_ns = due_ns - uptime_ns()) > 0;)
        if (poll(&input, 1, (int)((left_ns + NS_PER_MS - 1) / NS_PER_MS)) > 0 && !take_a_byte()) return false;
    return true;
}

int main(int count, char **arguments) {
    long interval_ms = count > 1 ? atol(arguments[1]) : 0;
    bool energy_only = count == 3 && !strcmp(arguments[2], "energy");
    if (interval_ms < 1 || interval_ms > LONGEST_MS || (count != 2 && !energy_only)) {
        fputs("usage: ioreport-sampler INTERVAL_MS [energy]\n", stderr);
        return 2;
    }
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    load_apple();
    apple.mach_timebase_info(&timebase);
    has_pressure = !apple.notify_register_check("com.apple.system.thermalpressurelevel", &pressure_token);
    subscribe("Energy Model", NULL);
    subscribe("PMP", "Energy Counters");
    subscribe("PMP", "Energy");
    if (!energy_only) {
        subscribe("CPU Stats", "CPU Core Performance States");
        subscribe("CPU Stats", "CPU Complex Performance States");
        subscribe("GPU Stats", "GPU Performance States");
    }
    // The SMC's figures change about once a second.
    start_smc(SMC_KEYS, 1 + (unsigned)(interval_ms / 10000));
    write_header();
    for (;;) {
        // From now, not from when the last was due: after a delay, catching up would give slivers.
        int64_t due_ns = uptime_ns() + interval_ms * NS_PER_MS;
        write_reading();
        if (!(energy_only ? take_a_byte() : wait_until(due_ns))) return 0;
    }
}
