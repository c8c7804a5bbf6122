/* Reads one text sample, line by line, up to whatever begins next. */
#include "text_fields.h"
#include "text_heading.h"
#include "text_tasks.h"

#define LONGEST_LABEL 60
#define LONGEST_LINE 4096
#define SHORTEST_TASK_ROW 40

typedef enum {
    LINE_READ,      /* all of it */
    LINE_LEFT_OVER, /* more follows the values, perhaps the start of something new */
    LINE_BAD,       /* a known label with an unreadable value */
    LINE_UNKNOWN,
    LINE_REPEATED,  /* so it belongs to a later sample whose heading is gone */
} Line;

typedef struct {
    Scanner *s;
    Sample *sample;
    const char *end; /* of the line */
    Shape shape;
    uint64_t in_section; /* the bits of shape.lines set since the last title */
    bool in_unknown_section;
    bool section_is_empty;
    /* A group is a cluster or an Intel core. A blank line ends one, unless the log is double-spaced. */
    bool group_open, double_spaced, after_blank, processor_over;
    size_t group_first_core;
    Unit intel_core;
    bool misnumbered, gpu_power_repeated;
    TaskTable tasks;
} Text;

static inline Line finish(const Text *text, const char *p) {
    return skip_blanks(p) == text->end ? LINE_READ : LINE_LEFT_OVER;
}

static inline bool eat_value(Text *text, const char **cursor, const char *unit, double *value) {
    const char *p = skip_blanks(*cursor);
    double number;
    if (!eat_number(&p, &number)) return false;
    p = skip_blanks(p);
    size_t size = strlen(unit);
    if (size ? memcmp(p, unit, size) != 0 : *p != '\n' && *p != '(' && *p != '%') return false;
    if (isnan(number)) text->sample->flags |= FLAG_NAN;
    *value = number;
    *cursor = p + size;
    return true;
}

static bool eat_through(const Text *text, const char **cursor, const char *wanted) {
    size_t size = strlen(wanted);
    for (const char *p = *cursor; p < text->end; p++) {
        if (*p == *wanted && memcmp(p, wanted, size) == 0) {
            *cursor = p + size;
            return true;
        }
    }
    return false;
}

/* `(600 MHz: 2.8% 972 MHz:  88%)`, all or nothing. */
static Line read_steps(Text *text, const char *p, Unit *unit) {
    p = skip_blanks(p);
    if (!EAT(p, "(")) return finish(text, p);
    Array *steps = &text->sample->steps;
    size_t first = steps->count;
    for (p = skip_blanks(p); *p != ')'; p = skip_blanks(p)) {
        int freq_mhz;
        double time = 0;
        if (!eat_digits(&p, 9, &freq_mhz)) return LINE_BAD;
        if (!EAT(p, " MHz:   0%")) {
            p = skip_blanks(p);
            if (!EAT(p, "MHz:") || !eat_value(text, &p, "%", &time)) return LINE_BAD;
        }
        ADD(*steps, Step) = (Step){freq_mhz, time};
    }
    text->shape.unit_values++;
    unit->first_step = first;
    unit->step_count = steps->count - first;
    return finish(text, p + 1);
}

/* Which of a cluster's or CPU's values the words at the cursor announce, or 0. */
static inline unsigned eat_unit_label(const char **p) {
    (void)(EAT(*p, "HW ") || EAT(*p, "SW ")); /* SW where there are no hardware counters */
    return EAT(*p, "active residency:")                          ? SEEN_ACTIVE
           : EAT(*p, "idle residency:")                          ? SEEN_IDLE
           : EAT(*p, "frequency:") || EAT(*p, "active frequency:") ? SEEN_FREQ
           : EAT(*p, "down residency:")                          ? SEEN_DOWN
           : EAT(*p, "Power:")                                   ? SEEN_POWER
                                                                 : 0;
}

static Line read_unit_value(Text *text, const char *p, Unit *unit, unsigned which) {
    if (unit->seen & which) return LINE_REPEATED;
    unit->seen |= which;
    text->shape.unit_values++;
    bool read = which == SEEN_FREQ    ? eat_value(text, &p, "MHz", &unit->freq_mhz)
                : which == SEEN_POWER ? eat_value(text, &p, "mW", &unit->power_mw)
                                      : eat_value(text, &p, "%", which == SEEN_ACTIVE ? &unit->active_pct
                                                                 : which == SEEN_IDLE ? &unit->idle_pct
                                                                                      : &unit->down_pct);
    return !read ? LINE_BAD : which == SEEN_ACTIVE ? read_steps(text, p, unit) : finish(text, p);
}

static void open_group(Text *text) {
    text->group_open = true;
    text->group_first_core = text->sample->cores.count;
}

static bool joins_group(Text *text) {
    if (text->sample->cores.count == text->group_first_core) text->double_spaced = text->after_blank;
    else if (text->after_blank && !text->double_spaced) text->group_open = false;
    return text->group_open;
}

static Line read_cluster_line(Text *text, const char *name, const char *dash) {
    const char *p = dash + strlen("-Cluster ");
    unsigned which = eat_unit_label(&p);
    if (!which) return LINE_UNKNOWN;
    Array *clusters = &text->sample->clusters;
    double id = add_label(text->s, name, (size_t)(dash - name));
    size_t found = 0;
    while (found < clusters->count && AT(*clusters, Unit, found).id != id) found++;
    if (found == clusters->count) {
        if (text->processor_over || found == MAX_CLUSTERS) return LINE_REPEATED;
        ADD(*clusters, Unit) = new_unit();
        AT(*clusters, Unit, found).id = id;
        open_group(text);
    }
    return read_unit_value(text, p, &AT(*clusters, Unit, found), which);
}

static Line read_cpu_line(Text *text, const char *p) {
    int cpu;
    unsigned which;
    Array *cores = &text->sample->cores;
    if (!eat_digits(&p, 4, &cpu) || !EAT(p, " ")) return LINE_UNKNOWN;
    if (STARTS(p, "duty cycles") && (size_t)cpu != cores->count) text->misnumbered = true;
    if (!(which = eat_unit_label(&p))) return LINE_UNKNOWN;
    if (!cores->count || AT(*cores, Unit, cores->count - 1).id != cpu) {
        if (text->processor_over || cores->count == MAX_CPUS) return LINE_REPEATED;
        for (size_t i = 0; i < cores->count; i++)
            if (AT(*cores, Unit, i).id == cpu) return LINE_REPEATED;
        Unit core = new_unit();
        core.id = cpu;
        if (text->sample->clusters.count) {
            if (joins_group(text)) core.cluster = text->sample->clusters.count - 1;
            else text->sample->flags |= FLAG_DAMAGED;
        }
        ADD(*cores, Unit) = core;
    }
    return read_unit_value(text, p, &AT(*cores, Unit, cores->count - 1), which);
}

static Line read_intel_core_line(Text *text, const char *p) {
    int core;
    if (!eat_digits(&p, 4, &core) || !EAT(p, " C-state residency:")) return LINE_UNKNOWN;
    if (text->processor_over || core <= text->intel_core.core) return LINE_REPEATED;
    text->intel_core = new_unit();
    text->intel_core.core = core;
    open_group(text);
    return read_unit_value(text, p, &text->intel_core, SEEN_IDLE);
}

/* The line has no number: an Intel Mac lists its CPUs in order, each after its physical core. */
static Line read_intel_cpu_line(Text *text, const char *p) {
    Array *cores = &text->sample->cores;
    size_t sibling = cores->count - text->group_first_core;
    if (!joins_group(text) || isnan(text->intel_core.core) || sibling > 1 || cores->count == MAX_CPUS)
        return text->processor_over || cores->count ? LINE_REPEATED : LINE_UNKNOWN;
    Unit cpu = text->intel_core;
    cpu.id = (double)cores->count;
    cpu.seen |= SEEN_FREQ;
    text->shape.unit_values++;
    bool read = eat_through(text, &p, "% (") && eat_value(text, &p, "Mhz)", &cpu.freq_mhz);
    ADD(*cores, Unit) = cpu;
    return read ? finish(text, p) : LINE_BAD;
}

/* `GPU Power` stands in two sections: the first counts. Twice in one section is another sample's. */
static Line claim(Text *text, size_t position) {
    if (text->in_section & BIT(position)) return LINE_REPEATED;
    text->in_section |= BIT(position);
    if (text->shape.lines & BIT(position)) return LINE_LEFT_OVER;
    text->shape.lines |= BIT(position);
    return LINE_READ;
}

/* Where a filter such as grep has dropped the GPU section's title, its `GPU Power` seems a repeat. */
static bool is_second_gpu_power(Text *text, const TextField *field) {
    if (field->values[0].offset != offsetof(Sample, row.gpu_power_mw) || text->gpu_power_repeated) return false;
    text->gpu_power_repeated = true;
    return !(text->shape.lines & BIT(BIT_FIRST_SECTION + GPU_SECTION));
}

static Line read_field(Text *text, const char *p, const TextField *field) {
    Line claimed = claim(text, (size_t)(field - TEXT_FIELDS));
    if (claimed == LINE_REPEATED && is_second_gpu_power(text, field)) return LINE_LEFT_OVER;
    if (claimed != LINE_READ) return claimed;
    Sample *sample = text->sample;
    sample->gpu.seen |= field->gpu_seen;
    if (sample->cores.count) text->processor_over = true;
    for (const TextValue *value = field->values; value < field->values + 2 && value->unit; value++) {
        double number;
        if (value->before && !eat_through(text, &p, value->before)) return LINE_BAD;
        if (!eat_value(text, &p, value->unit, &number)) return LINE_BAD;
        double *stored = member(sample, value->offset);
        if (isnan(*stored)) *stored = number * value->times;
    }
    return field->gpu_seen == SEEN_ACTIVE ? read_steps(text, p, &sample->gpu) : finish(text, p);
}

static Line read_pressure(Text *text, const char *p) {
    Line claimed = claim(text, BIT_PRESSURE);
    if (claimed != LINE_READ) return claimed;
    const char *start = p = skip_blanks(p);
    while (is_letter(*p) && p - start < LONGEST_LABEL) p++;
    size_t size = (size_t)(p - start);
    bool whole = *skip_blanks(p) == '\n';
    for (size_t i = 0; i < LENGTH(PRESSURE_LEVELS); i++) {
        size_t known = strlen(PRESSURE_LEVELS[i]);
        if (memcmp(start, PRESSURE_LEVELS[i], size < known ? size : known) != 0) continue;
        whole = size >= known;
        size = known;
        break;
    }
    if (!whole) return LINE_BAD;
    text->sample->row.thermal_pressure = add_label(text->s, start, size);
    return finish(text, start + size);
}

static Line read_title(Text *text, const char *p) {
    if (STARTS(p, SAMPLE_MARK) || is_totals_mark(p)) return LINE_UNKNOWN;
    while (*p == '*') p++;
    const char *start = p = skip_blanks(p);
    while (p < text->end && *p && *p != '*') p++;
    size_t size = (size_t)(trim_blanks(start, p) - start), known = 0;
    if (!size || size > LONGEST_LABEL || !STARTS(p, "***")) return LINE_UNKNOWN;
    while (*p == '*') p++;
    if (finish(text, p) != LINE_READ) return LINE_UNKNOWN;
    while (known < LENGTH(SECTIONS) && (strlen(SECTIONS[known]) != size || memcmp(SECTIONS[known], start, size)))
        known++;
    text->in_unknown_section = known == LENGTH(SECTIONS);
    if (text->in_unknown_section) pass_over(text->s, start, size);
    else if (text->shape.lines & BIT(BIT_FIRST_SECTION + known)) return LINE_REPEATED;
    else text->shape.lines |= BIT(BIT_FIRST_SECTION + known);
    if (text->sample->cores.count) text->processor_over = true;
    text->in_section = 0;
    text->section_is_empty = known < SECTIONS_NEVER_EMPTY;
    text->tasks.count = 0;
    return LINE_READ;
}

static Line read_line(Text *text, const char *line, const char *p) {
    if (STARTS(p, "--") && finish(text, p + 2) == LINE_READ) return LINE_READ; /* between grep's matches */
    if (*p != '*') text->section_is_empty = false;
    if (text->tasks.count && read_task_row(text->s, &text->tasks, line, text->end)) return LINE_READ;
    if (STARTS(p, "CPU ") || STARTS(p, "cpu ")) {
        if (is_digit(p[4])) return read_cpu_line(text, p + 4);
        if (STARTS(p + 4, "Average frequency")) return read_intel_cpu_line(text, p);
    }
    if (*p == '*') return read_title(text, p);
    const char *dash = p;
    while (is_letter(*dash) || is_digit(*dash) || *dash == '_') dash++;
    if (STARTS(dash, "-Cluster ") && dash > p && dash - p < LONGEST_LABEL) return read_cluster_line(text, p, dash);
    const TextField *field = find_text_field(p);
    if (field) return read_field(text, p + field->label_size, field);
    if (EAT(p, "Current pressure level:")) return read_pressure(text, p);
    if (EAT(p, "Core ")) return read_intel_core_line(text, p);
    if (STARTS(p, "Package ") && is_digit(p[8]) && STARTS(p + 9, " C-state")) text->intel_core.core = NAN;
    /* --poweravg adds a table of processes to every tenth sample. */
    if (STARTS(p, AVERAGES_TITLE)) {
        pass_over(text->s, AVERAGES_TITLE, strlen(AVERAGES_TITLE));
        text->in_unknown_section = true;
    }
    if (text->in_unknown_section || !read_task_heading(text->s, &text->tasks, line, text->end))
        return LINE_UNKNOWN;
    if (text->tasks.closed) text->tasks.count = 0;
    return text->tasks.closed ? LINE_REPEATED : LINE_READ;
}

/* Where something new begins within a line. It need not follow a line end: the line before may be cut. */
static const char *find_mark(const char *line, const char *end) {
    for (const char *p = line; p < end; p += sizeof(uint64_t)) {
        uint64_t word = load_word(p);
        uint64_t initials = bytes_equal(word, 0) | bytes_equal(word, '*') | bytes_equal(word, '<') |
                            bytes_equal(word, 'M');
        for (; initials; initials &= initials - 1) {
            const char *at = p + __builtin_ctzll(initials) / 8;
            if (at < end && (!*at || STARTS(at, HEADER_MARK) || STARTS(at, SAMPLE_MARK) || is_totals_mark(at) ||
                             STARTS(at, PROLOGUE_MARK) || STARTS(at, "<plist ")))
                return at;
        }
    }
    return NULL;
}

/* Lists the words before the colon, with N for each number so that like lines are listed once. */
static void pass_over_line(Text *text, const char *p) {
    char label[LONGEST_LABEL];
    size_t size = 0;
    for (const char *start = p; p < text->end && *p != ':' && size < sizeof label; p++) {
        if (STARTS(p, " - ") || (size && label[size - 1] == ']')) break; /* an Intel GPU has 80 counters */
        bool continues = p > start && (is_digit(*p) ? is_digit(p[-1]) : is_blank(*p) && is_blank(p[-1]));
        if (!continues) label[size++] = is_digit(*p) ? 'N' : *p;
    }
    pass_over(text->s, label, (size_t)(trim_blanks(label, label + size) - label));
}

/* An Intel Mac's CPUs are numbered by their order, so one lost line would give the rest the wrong numbers. */
static bool intel_cpus_are_in_order(const Text *text) {
    const Array *cpus = &text->sample->cores;
    if (!cpus->count || isnan(AT(*cpus, Unit, 0).core)) return true;
    size_t last = cpus->count - 1, pairs = 0;
    for (size_t i = 0; i < last; i++) pairs += AT(*cpus, Unit, i).core == AT(*cpus, Unit, i + 1).core;
    return AT(*cpus, Unit, 0).core == 0 && (!pairs || 2 * pairs == cpus->count) && !text->misnumbered &&
           cpus->count >= text->s->shape.cores;
}

/* With no sample before it to compare, whether a section lacks what powermetrics always writes in it. */
static bool is_unfinished(const Text *text) {
    const Sample *sample = text->sample;
    bool lacks_total = sample->clusters.count && !isnan(sample->row.cpu_power_mw) &&
                       isnan(sample->row.combined_power_mw) && isnan(sample->row.package_power_mw);
    bool lacks_cpus = sample->cores.count && text->group_first_core == sample->cores.count;
    bool lacks_gpu_idle = sample->gpu.seen && !(sample->gpu.seen & SEEN_IDLE);
    return text->section_is_empty || lacks_total || lacks_cpus || lacks_gpu_idle;
}

static double top_step(const Sample *sample, const Unit *unit) {
    return unit->step_count ? AT(sample->steps, Step, unit->first_step + unit->step_count - 1).freq_mhz : NAN;
}

/* Where a filter has dropped a cluster's own lines, its cores must not join the cluster above. Their steps
 * give them away. It takes two cores of each kind, since one may be damaged. */
static void part_unlike_cores(Sample *sample) {
    for (size_t i = 2; i + 1 < sample->cores.count; i++) {
        Unit *core = &AT(sample->cores, Unit, i);
        size_t cluster = core->cluster;
        if (cluster == NO_CLUSTER || core[-2].cluster != cluster) continue;
        double above = top_step(sample, core - 1), own = top_step(sample, core);
        if (own == above || above != top_step(sample, core - 2) || own != top_step(sample, core + 1)) continue;
        for (size_t later = 0; i + later < sample->cores.count && core[later].cluster == cluster; later++)
            core[later].cluster = NO_CLUSTER;
        sample->flags |= FLAG_DAMAGED;
    }
}

/* A run's only sample is all there is, so what came before its cut is kept. False if that is nothing. */
static bool keep_before_cut(Text *text, bool among_cores) {
    Sample *sample = text->sample;
    if (!sample->tasks.count && !sample->coalitions.count && !(text->shape.lines & LINES_WITH_VALUES)) return false;
    /* Some of the cores would give wrong totals and tiers. */
    if (among_cores) sample->clusters.count = sample->cores.count = 0;
    sample->flags |= FLAG_DAMAGED | FLAG_INCOMPLETE;
    return true;
}

/* Decides what the lines amount to. `next` is where they ended, and `last` how the last of them read. */
static Outcome judge(Text *text, const char *next, Line last) {
    Scanner *s = text->s;
    Shape before = s->shape, *shape = &text->shape;
    if (text->tasks.closed) shape->lines |= BIT(BIT_ALL_TASKS);
    bool has_precedent = before.lines || before.unit_values;
    bool is_short = (before.lines & ~shape->lines) || shape->unit_values < before.unit_values;
    bool only_titles = !shape->unit_values && !(shape->lines & LINES_WITH_VALUES);
    /* On Apple silicon the power lines follow the last core. */
    const SampleRow *row = &text->sample->row;
    bool has_power = !isnan(row->cpu_power_mw) || !isnan(row->combined_power_mw) || !isnan(row->package_power_mw);
    bool is_filtered = !(shape->lines & BIT(BIT_FIRST_SECTION + PROCESSOR_SECTION));
    bool among_cores = text->sample->clusters.count && !text->processor_over && !has_power && !is_filtered;
    bool left_open = text->tasks.count || among_cores;
    bool at_end = next == s->end, output_stops = at_end || (last != LINE_REPEATED && *next != '*');
    bool cut_in_line = at_end && s->end[-1] != '\n' && last == LINE_BAD;
    bool looks_cut = has_precedent ? is_short : left_open || (only_titles && !text->in_unknown_section);
    bool is_cut = output_stops && (cut_in_line || looks_cut);
    if (is_cut && (s->run_has_samples || !keep_before_cut(text, among_cores))) return READ_BROKEN;
    if (only_titles && isnan(text->sample->row.elapsed_s)) return READ_BROKEN;
    if (output_stops && !has_precedent && is_unfinished(text)) text->sample->flags |= FLAG_DAMAGED;
    part_unlike_cores(text->sample);
    if (intel_cpus_are_in_order(text)) {
        shape->cores = text->sample->cores.count;
    } else {
        text->sample->cores.count = 0;
        text->sample->flags |= FLAG_DAMAGED;
    }
    if (is_short) {
        text->sample->flags |= FLAG_DAMAGED;
        /* The table broke off, perhaps within the last number of its last row. */
        if (text->tasks.count && text->sample->tasks.count) text->sample->tasks.count--;
    }
    s->shape = *shape;
    return READ_WHOLE;
}

/* Sets where the line ends. False if that is not yet known. No real line is long, so a long one goes in parts. */
static bool find_line_end(Text *text, const char *line) {
    const Scanner *s = text->s;
    size_t left = (size_t)(s->end - line), most = left < LONGEST_LINE ? left : LONGEST_LINE;
    const char *newline = *line == '\n' ? line : memchr(line, '\n', most);
    text->end = newline ? newline : line + most;
    return newline || s->is_last || left > LONGEST_LINE + PADDING;
}

/* No-break spaces from a web page, or colour codes, hide a line that would otherwise be read. */
static bool is_disguised(const Text *text, const char *p) {
    size_t size = (size_t)(text->end - p);
    const char *lead = memchr(p, '\xc2', size);
    return (lead && lead[1] == '\xa0') || memchr(p, '\x1b', size);
}

/* Notes what could not be read in a line that belongs to this sample. */
static void account_for(Text *text, const char *p, Line how) {
    if (how == LINE_BAD) text->sample->flags |= FLAG_DAMAGED;
    if (how != LINE_UNKNOWN) return;
    bool unterminated = text->end == text->s->end;
    bool broken_row = text->tasks.count && text->end - p > SHORTEST_TASK_ROW;
    /* It may have been a coalition's row, and the tasks below are not the last one's. */
    if (broken_row) text->tasks.coalition = NAN;
    if (broken_row || (unterminated && !text->s->shape.lines)) {
        text->sample->flags |= FLAG_DAMAGED;
    } else if (!text->in_unknown_section && *p != '*' && !unterminated) {
        if (is_disguised(text, p)) text->sample->flags |= FLAG_DAMAGED;
        pass_over_line(text, p);
    }
}

Outcome read_text(Scanner *s, const char **cursor) {
    Text text = {.s = s, .sample = &s->sample, .intel_core = new_unit()};
    Heading heading = read_heading(*cursor);
    s->sample.row.stamp_s = heading.stamp_s;
    s->sample.row.elapsed_s = heading.elapsed_s;
    if (isnan(heading.stamp_s)) s->sample.flags |= FLAG_DAMAGED;

    const char *line = *cursor + strlen(SAMPLE_MARK), *next = NULL;
    Line last = LINE_LEFT_OVER;
    for (bool at_line_start = false; !next;) {
        if (!find_line_end(&text, line)) return READ_NEEDS_MORE;
        bool ended = *text.end == '\n' || text.end == s->end;
        const char *p = line;
        while (p < text.end && is_blank(*p)) p++;
        if (p < text.end) {
            last = at_line_start && ended ? read_line(&text, line, p) : LINE_LEFT_OVER;
            if (last == LINE_REPEATED || is_cut_mark(s, p, SAMPLE_MARK, strlen("*** S"))) next = p;
            else if (last != LINE_READ) next = find_mark(p, text.end);
            if (!next || last == LINE_BAD) account_for(&text, p, last);
        }
        if (!next && text.end == s->end) next = s->end;
        text.after_blank = p == text.end;
        at_line_start = ended;
        line = text.end + ended;
    }
    *cursor = next;
    return is_initial(s, heading, next) ? READ_SUMMARY : judge(&text, next, last);
}
