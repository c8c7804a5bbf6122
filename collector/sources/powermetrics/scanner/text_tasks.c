#include "text_tasks.h"

#define COLUMN(name) offsetof(TaskRow, name)
/* The row's sample number is filled in last, so until then its place can take what is not stored. */
#define NOT_STORED COLUMN(sample)

static const struct Title {
    const char *text;
    size_t values, offsets[2];
} TITLES[] = {
    {"ID", 1, {COLUMN(pid)}},
    {"PID", 1, {COLUMN(pid)}},
    {"CPU ms/s", 1, {COLUMN(cpu_ms_per_s)}},
    {"samp ms/s", 1, {COLUMN(window_cpu_ms_per_s)}},
    {"User%", 1, {COLUMN(user_pct)}},
    {"Deadlines (<2 ms, 2-5 ms)", 2, {COLUMN(deadlines_2ms_per_s), COLUMN(deadlines_5ms_per_s)}},
    {"Wakeups (Intr, Pkg idle)", 2, {COLUMN(interrupt_wakeups_per_s), COLUMN(idle_wakeups_per_s)}},
    {"SFI ms/s", 1, {COLUMN(sfi_ms_per_s)}},
    {"QoS (L/T)", 2, {NOT_STORED, NOT_STORED}},
    {"RPID", 1, {COLUMN(responsible_pid)}},
    {"PPID", 1, {COLUMN(parent_pid)}},
    {"Bytes Read", 1, {COLUMN(disk_read_bytes_per_s)}},
    {"Bytes Written", 1, {COLUMN(disk_write_bytes_per_s)}},
    {"Pageins", 1, {COLUMN(pageins_per_s)}},
    {"Packets (In/Out)", 2, {COLUMN(net_in_packets_per_s), COLUMN(net_out_packets_per_s)}},
    {"Bytes (In/Out)", 2, {COLUMN(net_in_bytes_per_s), COLUMN(net_out_bytes_per_s)}},
    {"GPU ms/s", 1, {COLUMN(gpu_ms_per_s)}},
    {"QOS (ms/s)", 0, {0}},
    {"Disabled", 1, {COLUMN(qos_disabled_ms_per_s)}},
    {"Maint", 1, {COLUMN(qos_maintenance_ms_per_s)}},
    {"BG", 1, {COLUMN(qos_background_ms_per_s)}},
    {"Util", 1, {COLUMN(qos_utility_ms_per_s)}},
    {"Default", 1, {COLUMN(qos_default_ms_per_s)}},
    {"Lgcy", 1, {NOT_STORED}},
    {"U-Init", 1, {COLUMN(qos_user_initiated_ms_per_s)}},
    {"U-Intr", 1, {COLUMN(qos_user_interactive_ms_per_s)}},
    {"PCPU ms/s", 1, {COLUMN(p_core_ms_per_s)}},
    {"%PCPU", 1, {COLUMN(p_core_pct)}},
    {"Switches", 1, {COLUMN(switches_per_s)}},
    {"Energy Impact", 1, {COLUMN(energy_impact)}},
    {"Instr/s", 1, {COLUMN(instructions_per_s)}},
    {"Cycles/s", 1, {COLUMN(cycles_per_s)}},
    {"P-Instr/s", 1, {COLUMN(p_instructions_per_s)}},
    {"P-Cycles/s", 1, {COLUMN(p_cycles_per_s)}},
};

/* Moves past the known title at the cursor, however many spaces lie between its words. */
static const struct Title *eat_title(const char **cursor) {
    for (const struct Title *title = TITLES; title < TITLES + LENGTH(TITLES); title++) {
        const char *p = *cursor, *expected = title->text;
        for (; *expected && *p == *expected; expected++) p = *p == ' ' ? skip_blanks(p) : p + 1;
        if (!*expected && (is_blank(*p) || *p == '\n')) {
            *cursor = p;
            return title;
        }
    }
    return NULL;
}

static void pass_over_title(Scanner *s, const char *start, const char *end) {
    char label[80];
    int size = snprintf(label, sizeof label, "tasks: %.*s", (int)(end - start < 60 ? end - start : 60), start);
    pass_over(s, label, (size_t)size);
}

bool read_task_heading(Scanner *s, TaskTable *table, const char *line, const char *end) {
    const char *name = skip_blanks(line), *p = name;
    if (!EAT(p, "Name") || !is_blank(*p)) return false;
    p = skip_blanks(p);
    if (!STARTS(p, "ID") && !STARTS(p, "PID")) return false;
    /* No title has these, but whatever follows a heading that was cut off does. */
    for (const char *at = p; at < end; at++)
        if (!*at || *at == '*' || *at == ':' || *at == '?') return false;
    table->count = 0;
    table->indent = (size_t)(name - line);
    table->has_unknown_titles = false;
    table->coalition = NAN;
    for (; p < end && table->count + 2 <= MAX_TASK_VALUES; p = skip_blanks(p)) {
        static const struct Title unknown = {"", 1, {NOT_STORED}};
        const char *start = p;
        const struct Title *title = eat_title(&p);
        if (!title) {
            do p++;
            while (p < end && !(is_blank(p[0]) && is_blank(p[1])));
            table->has_unknown_titles = true;
            title = &unknown;
        }
        if (title->values && title->offsets[0] == NOT_STORED) pass_over_title(s, start, trim_blanks(start, p));
        for (size_t i = 0; i < title->values; i++)
            table->columns[table->count++] = (TaskColumn){(size_t)(start - line), title->offsets[i]};
    }
    return true;
}

typedef struct {
    const char *start, *end;
    double value;
} Cell;

static bool separates(char c) { return is_blank(c) || c == '/'; }

/* The numbers that end the line, last first. A name may hold spaces and digits, so it is what remains. */
static size_t read_cells(const char *line, const char *p, size_t most, Cell *cells) {
    size_t count = 0;
    for (; count < most; count++) {
        while (p - line >= 4 && STARTS(p - 4, "    ")) p -= 4;
        while (p > line && separates(p[-1])) p--;
        Cell *cell = &cells[count];
        cell->end = p;
        while (p > line && !separates(p[-1])) p--;
        const char *after = cell->start = p;
        if (p == cell->end || !eat_number(&after, &cell->value) || after != cell->end) break;
    }
    return count;
}

/* For rows with blank cells or unknown columns: each number belongs to the title it stands under. */
static const char *place_by_position(const TaskTable *table, const char *line, const Cell *cells, size_t count,
                                     TaskRow *row) {
    while (count && cells[count - 1].start < line + table->columns[0].start) count--;
    const char *first = count ? cells[count - 1].start : NULL;
    for (size_t next = 0; count && next < table->count;) {
        const Cell *cell = &cells[--count];
        size_t middle = (size_t)(cell->start - line) + (size_t)(cell->end - cell->start) / 2;
        if (middle < table->columns[next].start) continue;
        for (size_t later = next + 1; later < table->count && table->columns[later].start <= middle; later++)
            if (table->columns[later].start != table->columns[next].start) next = later;
        *member(row, table->columns[next++].offset) = cell->value;
    }
    return first;
}

bool read_task_row(Scanner *s, TaskTable *table, const char *line, const char *end) {
    if (end == s->end) return false; /* its last number may be cut short */
    Cell cells[MAX_TASK_VALUES];
    size_t count = read_cells(line, end, table->has_unknown_titles ? MAX_TASK_VALUES : table->count, cells);
    TaskRow row;
    set_null(&row, sizeof row);
    bool full = !table->has_unknown_titles && count == table->count;
    /* A name that ends in a number can make up for a cell that is missing. */
    if (full && table->columns[0].start > table->indent + 16 && count > 1 &&
        cells[count - 2].start == line + table->columns[0].start)
        full = false;
    for (size_t i = 0; full && i < count; i++)
        *member(&row, table->columns[i].offset) = cells[count - 1 - i].value;
    const char *first = full ? cells[count - 1].start : place_by_position(table, line, cells, count, &row);
    if (!first) return false;

    const char *name = skip_blanks(line);
    size_t size = name < first ? (size_t)(trim_blanks(name, first) - name) : 0;
    if (memchr(name, '\0', size)) return false; /* a hole, which may join the rows of two samples */
    bool indented = name > line + table->indent;
    bool is_coalition = !full && !indented && isnan(row.user_pct) && !isnan(row.idle_wakeups_per_s);
    /* Some cells of DEAD_TASKS are blank. Any other row that stops before the last column was cut. */
    bool whole = full || (row.pid < 0 && !isnan(row.idle_wakeups_per_s)) ||
                 end > line + table->columns[table->count - 1].start;
    if (!is_coalition && (isnan(row.pid) || !whole)) return false;
    if (row.pid == -2) {
        s->sample.row.tasks_cpu_ms_per_s = row.cpu_ms_per_s;
        table->closed = true;
        table->count = 0;
        return true;
    }
    row.name = names_add(&s->names[NAMES_PROCESSES], name, size);
    if (is_coalition) table->coalition = row.pid;
    row.coalition = is_coalition || indented ? table->coalition : NAN;
    sample_add_task(&s->sample, is_coalition ? &s->sample.coalitions : &s->sample.tasks, &row);
    return true;
}
