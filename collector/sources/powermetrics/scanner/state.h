/* What the parts of the scanner share. Either format is read into one Sample, which is then kept or not. */
#ifndef STATE_H
#define STATE_H

#include "columns.h"
#include "containers.h"
#include "scanner.h"
#include "tokens.h"

#define MAX_CLUSTERS 256
#define MAX_CPUS 4096
#define MAX_TASKS 200000 /* twice as many as macOS has process IDs */
#define MAX_STEPS 100000
#define MAX_PASSED_OVER 300
#define NO_CLUSTER SIZE_MAX

typedef struct {
    double freq_mhz, time;
} Step;

/* A cluster, a CPU or the GPU. */
typedef struct {
    double id; /* a CPU's number, or a cluster's position in NAMES_LABELS */
    double freq_mhz, active_pct, idle_pct, down_pct, power_mw, energy_mj, core;
    size_t first_step, step_count;
    size_t cluster;
    unsigned seen; /* which of its values had a line or key, readable or not */
} Unit;

enum { SEEN_FREQ = 1, SEEN_ACTIVE = 2, SEEN_IDLE = 4, SEEN_DOWN = 8, SEEN_POWER = 16 };

typedef struct {
    SampleRow row;
    MachineRow machine;
    unsigned flags;
    Unit gpu;
    Array clusters, cores, steps, tasks, coalitions;
} Sample;

/* What a text sample held. Text has no end mark, so a cut shows as less than the sample before had. */
typedef struct {
    uint64_t lines;
    size_t unit_values, cores;
} Shape;

typedef enum {
    READ_WHOLE,
    READ_SUMMARY,    /* spans other samples, or the whole uptime */
    READ_BROKEN,     /* dropped; if nothing follows, it was merely cut off */
    READ_UNREADABLE, /* likewise, before anything showed that it is powermetrics' */
    READ_FOREIGN,    /* a sound plist that is no sample */
    READ_NEEDS_MORE, /* runs into the end of the buffer */
} Outcome;

enum { PLIST_CONTEXTS = 24 };

struct Scanner {
    jmp_buf on_failure;
    Array buffer;
    int64_t buffer_offset; /* of its first byte in the stream */
    size_t retry_size;
    size_t settled; /* bytes of the buffer whose line ends are already plain */
    const char *end;
    bool is_last;

    Sample sample;
    int32_t next_sample;
    int64_t last_mark_offset, prologue_offset, last_nul_offset;
    bool after_gap, in_rubble, in_hole, nul_before, nul_separated, run_has_samples, seen_delta;
    double local_boot_s;
    Shape shape;
    Array plist_keys[PLIST_CONTEXTS];

    Array scratch;
    Array outputs[OUT_COUNT];
    Names names[NAMES_COUNT];
    int32_t cpu_units[MAX_CPUS]; /* position in NAMES_UNITS plus one, or 0 */
    int64_t counts[COUNT_KINDS];
};

static inline double *member(void *row, size_t offset) { return (double *)(void *)((char *)row + offset); }

static inline void set_null(void *row, size_t size) {
    for (size_t offset = 0; offset < size; offset += sizeof(double)) *member(row, offset) = NAN;
}

static inline Unit new_unit(void) {
    return (Unit){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, .cluster = NO_CLUSTER};
}

/* Whether the log ends with the first `least` or more bytes of a mark. */
static inline bool is_cut_mark(const Scanner *s, const char *p, const char *mark, size_t least) {
    size_t left = (size_t)(s->end - p);
    return s->is_last && left >= least && left < strlen(mark) && memcmp(p, mark, left) == 0;
}

/* sample.c */
void sample_begin(Sample *sample);
void sample_add_task(Sample *sample, Array *rows, const TaskRow *row);
void sample_keep(Scanner *s, int64_t offset);
bool spans_uptime(double elapsed_s, double uptime_s);
double add_label(Scanner *s, const char *text, size_t size);
void read_boot_arguments(Scanner *s, const char *p);
void pass_over(Scanner *s, const char *text, size_t size);

/* Each reads the sample that starts at *cursor and moves the cursor to where the search goes on. */
Outcome read_plist(Scanner *s, const char **cursor);
Outcome read_text(Scanner *s, const char **cursor);
void plist_init(Scanner *s);

#define SAMPLE_MARK "*** Sampled system activity"
#define HEADER_MARK "Machine model:"
#define PROLOGUE_MARK "<?xml version"

/* What --show-usage-summary and --show-initial-usage add. */
static inline bool is_totals_mark(const char *p) {
    return STARTS(p, "*** Summary system activity") || STARTS(p, "*** Lifetime system activity");
}

#endif
