/* Finds the samples in a stream, hands each to its format's reader, and counts what lies between them. */
#include "state.h"
#include "text_heading.h"

/* No mark, with the rest of its line, is longer. */
#define LOOKAHEAD 256

static int64_t offset_of(const Scanner *s, const char *p) { return s->buffer_offset + (p - s->buffer.data); }

static void check_size(Scanner *s, int64_t size) {
    if (size > (int64_t)MAX_SAMPLE_BYTES) longjmp(s->on_failure, SCAN_TOO_LARGE);
}

/* Something follows a sample that broke off, so that was not just the end of the log. */
static void count_broken_as_lost(Scanner *s) {
    s->counts[COUNT_LOST] += s->counts[COUNT_CUT_TAIL];
    s->counts[COUNT_CUT_TAIL] = 0;
}

/* Only a later sample makes a gap of stray text. */
static void count_stray_as_lost(Scanner *s) {
    s->counts[COUNT_LOST] += s->counts[COUNT_STRAY_TAIL];
    s->counts[COUNT_STRAY_TAIL] = 0;
}

static void begin_run(Scanner *s) {
    s->counts[COUNT_RESTARTS] += s->run_has_samples;
    s->after_gap = true;
    s->run_has_samples = false;
    s->shape = (Shape){0};
}

/* What is left of a sample whose beginning is gone. */
static void found_rubble(Scanner *s) {
    s->counts[s->counts[COUNT_BEGUN] ? COUNT_STRAY_TAIL : COUNT_LOST] += !s->in_rubble;
    s->in_rubble = s->after_gap = true;
}

/* Returns where to go on, or NULL if the sample has not all arrived. */
static const char *take_sample(Scanner *s, const char *start, bool is_plist) {
    const char *p = start;
    sample_begin(&s->sample);
    Outcome outcome = is_plist ? read_plist(s, &p) : read_text(s, &p);
    check_size(s, (outcome == READ_NEEDS_MORE ? s->end : p) - start);
    if (outcome == READ_NEEDS_MORE) return NULL;

    int64_t offset = is_plist && s->prologue_offset >= 0 ? s->prologue_offset : offset_of(s, start);
    count_broken_as_lost(s);
    count_stray_as_lost(s);
    s->counts[COUNT_BEGUN]++;
    if (is_plist) {
        /* One process puts a NUL between its plists, and none before its first. */
        if (s->nul_separated && !s->nul_before) begin_run(s);
        s->nul_separated = s->nul_before;
        if (outcome == READ_WHOLE || outcome == READ_SUMMARY)
            ADD(s->outputs[OUT_MACHINES], MachineRow) = s->sample.machine;
    }
    if (outcome == READ_WHOLE) {
        sample_keep(s, offset);
        s->run_has_samples = true;
    }
    s->counts[COUNT_RECOGNISED] += outcome != READ_FOREIGN && outcome != READ_UNREADABLE;
    s->counts[COUNT_SUMMARIES] += outcome == READ_SUMMARY;
    s->counts[COUNT_CUT_TAIL] = outcome == READ_BROKEN || outcome == READ_UNREADABLE;
    if (outcome != READ_FOREIGN) s->after_gap = s->in_rubble = outcome != READ_WHOLE;
    s->nul_before = false;
    s->prologue_offset = -1;
    s->last_mark_offset = offset_of(s, p);
    return p;
}

/* The value of a header line, which counts only if the line is whole. */
static double header_value(Scanner *s, const char *p) {
    const char *start = p = skip_blanks(p);
    while (p - start < 64 && (is_letter(*p) || is_digit(*p) || *p == ',')) p++;
    return *skip_blanks(p) == '\n' ? add_label(s, start, (size_t)(p - start)) : NAN;
}

static void add_machine(Scanner *s, double model, double os_build) {
    ADD(s->outputs[OUT_MACHINES], MachineRow) = (MachineRow){model, os_build, NAN};
}

static void found_nul(Scanner *s, const char *p) {
    bool follows_another = s->last_nul_offset == offset_of(s, p) - 1;
    s->counts[COUNT_HOLES] += follows_another && !s->in_hole;
    s->after_gap |= follows_another;
    s->in_hole = follows_another;
    s->nul_before = true;
    s->last_nul_offset = offset_of(s, p);
}

/* Looks at one byte outside any sample. Returns where to go on, or NULL to wait for more. */
static const char *look(Scanner *s, const char *p) {
    if (is_cut_mark(s, p, SAMPLE_MARK, strlen("*** S")) || is_cut_mark(s, p, PROLOGUE_MARK, strlen("<?"))) {
        count_broken_as_lost(s);
        s->counts[COUNT_CUT_TAIL] = 1;
    }
    switch (*p) {
    case '<':
        if (STARTS(p, "<plist")) return take_sample(s, p, true);
        if (STARTS(p, PROLOGUE_MARK)) {
            count_broken_as_lost(s);
            s->prologue_offset = offset_of(s, p);
            s->in_rubble = false;
        } else if (STARTS(p, "</plist>")) {
            count_broken_as_lost(s);
            found_rubble(s);
            s->prologue_offset = -1;
            s->in_rubble = false;
        }
        break;
    case '*':
        if (STARTS(p, SAMPLE_MARK)) return take_sample(s, p, false);
        if (is_totals_mark(p)) {
            s->counts[COUNT_RECOGNISED]++;
            s->counts[COUNT_SUMMARIES]++;
            s->counts[COUNT_BEGUN]++;
            s->in_rubble = s->after_gap = true;
        } else if (STARTS(p, "**** ") || STARTS(p, "*** Running")) {
            found_rubble(s);
        }
        break;
    case 'M':
        if (!EAT(p, HEADER_MARK)) break;
        s->counts[COUNT_RECOGNISED]++;
        count_broken_as_lost(s);
        begin_run(s);
        s->in_rubble = false;
        s->local_boot_s = NAN;
        add_machine(s, header_value(s, p), NAN);
        return p;
    case 'O':
        if (STARTS(p, "OS version:")) add_machine(s, NAN, header_value(s, p + strlen("OS version:")));
        break;
    case 'B':
        if (STARTS(p, "Boot arguments:")) read_boot_arguments(s, p + strlen("Boot arguments:"));
        if (!EAT(p, "Boot time: ")) break;
        s->local_boot_s = eat_text_date(&p);
        return p;
    case 'r':
        if (STARTS(p, "residency:")) found_rubble(s);
        break;
    case 'P':
        if (STARTS(p, "Power: ")) found_rubble(s);
        break;
    case '\0':
        found_nul(s, p);
        break;
    }
    return p + 1;
}

/* Makes CR LF and a lone CR read as LF, without moving any byte. */
static void settle_line_ends(Scanner *s) {
    char *p = s->buffer.data + s->settled;
    char *end = s->buffer.data + s->buffer.count;
    if (!s->is_last && end > p && end[-1] == '\r') end--;
    for (; (p = memchr(p, '\r', (size_t)(end - p))); p++) *p = p[1] == '\n' || p[1] == '\r' ? ' ' : '\n';
    s->settled = (size_t)(end - s->buffer.data);
}

static void scan_buffer(Scanner *s) {
    memset(array_add(&s->buffer, PADDING), 0, PADDING);
    array_fence(&s->buffer, 1);
    s->buffer.count -= PADDING;
    settle_line_ends(s);
    const char *p = s->buffer.data, *next;
    s->end = p + s->buffer.count;
    while (s->end - p > (s->is_last ? 0 : LOOKAHEAD)) {
        check_size(s, offset_of(s, p) - s->last_mark_offset);
        if (!(next = look(s, p))) break;
        p = next;
    }
    if (s->is_last && s->prologue_offset >= 0) s->counts[COUNT_CUT_TAIL] = 1;

    array_fence(&s->buffer, 0);
    size_t used = (size_t)(p - s->buffer.data);
    s->buffer_offset += (int64_t)used;
    s->buffer.count -= used;
    s->settled -= used;
    memmove(s->buffer.data, p, s->buffer.count);
    /* An unfinished sample is read again from its start; doubling keeps that linear. */
    s->retry_size = s->buffer.count * 2 > MAX_SAMPLE_BYTES ? MAX_SAMPLE_BYTES : s->buffer.count * 2;
}

Status scanner_feed(Scanner *s, const char *data, size_t size, int is_last) {
    switch (setjmp(s->on_failure)) {
    case SCAN_OK: break;
    case SCAN_TOO_LARGE: return SCAN_TOO_LARGE;
    case SCAN_TOO_DEEP: return SCAN_TOO_DEEP;
    default: return SCAN_NO_MEMORY;
    }
    s->is_last = is_last;
    if (size) memcpy(array_add(&s->buffer, size), data, size);
    if (is_last || s->buffer.count > s->retry_size) scan_buffer(s);
    return SCAN_OK;
}

Scanner *scanner_new(int32_t first_sample) {
    static const size_t row_sizes[OUT_COUNT] = {
        sizeof(SampleRow), sizeof(ClusterRow), sizeof(CoreRow), sizeof(TaskRow), sizeof(TaskRow),
        sizeof(MachineRow), sizeof(int32_t), sizeof(int32_t), sizeof(int32_t), sizeof(double), sizeof(double)};
    Scanner *s = calloc(1, sizeof *s);
    if (!s) return NULL;
#define EMPTY(size) (Array){.item_size = size, .on_failure = &s->on_failure}
    s->buffer = s->scratch = EMPTY(1);
    s->sample.clusters = s->sample.cores = EMPTY(sizeof(Unit));
    s->sample.tasks = s->sample.coalitions = EMPTY(sizeof(TaskRow));
    s->sample.steps = EMPTY(sizeof(Step));
    for (int i = 0; i < OUT_COUNT; i++) s->outputs[i] = EMPTY(row_sizes[i]);
    for (int i = 0; i < NAMES_COUNT; i++) names_init(&s->names[i], &s->on_failure);
    plist_init(s);
    s->next_sample = first_sample;
    s->prologue_offset = -1;
    s->last_nul_offset = -2;
    s->local_boot_s = NAN;
    return s;
}

void scanner_free(Scanner *s) {
    Array *owned[] = {&s->buffer,       &s->scratch,      &s->sample.clusters,  &s->sample.cores,
                      &s->sample.steps, &s->sample.tasks, &s->sample.coalitions};
    for (size_t i = 0; i < LENGTH(owned); i++) free(owned[i]->data);
    for (int i = 0; i < OUT_COUNT; i++) free(s->outputs[i].data);
    for (int i = 0; i < PLIST_CONTEXTS; i++) free(s->plist_keys[i].data);
    for (int i = 0; i < NAMES_COUNT; i++) names_free(&s->names[i]);
    free(s);
}

void scanner_clear(Scanner *s) {
    for (int i = 0; i < OUT_COUNT; i++) s->outputs[i].count = 0;
    for (int i = 0; i < NAMES_COUNT; i++)
        if (i != NAMES_PASSED_OVER) names_clear(&s->names[i]);
    memset(s->cpu_units, 0, sizeof s->cpu_units);
}

size_t scanner_rows(const Scanner *s, Output output) { return s->outputs[output].count; }
const void *scanner_data(const Scanner *s, Output output) { return s->outputs[output].data; }
size_t scanner_name_count(const Scanner *s, NameList list) { return s->names[list].ends.count; }
int64_t scanner_count(const Scanner *s, Counter counter) { return s->counts[counter]; }

const char *scanner_name(const Scanner *s, NameList list, size_t position, size_t *size) {
    return names_get(&s->names[list], position, size);
}

const char *scanner_columns(Output output) {
#define AS_WORD(name) #name " "
    switch (output) {
    case OUT_SAMPLES: return SAMPLE_COLUMNS(AS_WORD);
    case OUT_CLUSTERS: return CLUSTER_COLUMNS(AS_WORD);
    case OUT_CORES: return CORE_COLUMNS(AS_WORD);
    case OUT_TASKS:
    case OUT_COALITIONS: return TASK_COLUMNS(AS_WORD);
    case OUT_MACHINES: return MACHINE_COLUMNS(AS_WORD);
    default: return "";
    }
}
