/* The line that begins a text sample, and the dates in it. */
#ifndef TEXT_HEADING_H
#define TEXT_HEADING_H

#include "state.h"

#define LONGEST_DATE 60
#define SURELY_UPTIME_S 60

/* A date such as `Thu Feb 11 00:07:11 2021`, taken as UTC. */
static inline double eat_text_date(const char **cursor) {
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const char *p = *cursor;
    while (is_letter(*p)) p++;
    p = skip_blanks(p);
    Date date = {.month = 1};
    while (date.month <= 12 && memcmp(p, months + 3 * (date.month - 1), 3) != 0) date.month++;
    if (date.month > 12) return NAN;
    p = skip_blanks(p + 3);
    if (!eat_digits(&p, 2, &date.day) || !EAT(p, " ") || !eat_time_of_day(&p, &date) || !EAT(p, " ") ||
        !eat_digits(&p, 4, &date.year))
        return NAN;
    *cursor = p;
    return unix_seconds(date);
}

typedef struct {
    double local_s, stamp_s, elapsed_s;
} Heading;

/* `*** Sampled system activity (Sat Nov  8 15:54:21 2025 +0900) (5021.96ms elapsed) ***` */
static inline Heading read_heading(const char *p) {
    Heading heading = {NAN, NAN, NAN};
    p = skip_blanks(p + strlen(SAMPLE_MARK));
    if (EAT(p, "(")) heading.local_s = eat_text_date(&p);
    int sign = EAT(p, " +") ? 1 : EAT(p, " -") ? -1 : 0, zone;
    const char *digits = p;
    if (sign && eat_digits(&p, 4, &zone) && p - digits == 4 && *p == ')')
        heading.stamp_s = heading.local_s - sign * (zone / 100 * 3600 + zone % 100 * 60);
    for (int left = LONGEST_DATE; left && *p && *p != '\n' && *p != '(' && *p != '*'; left--) p++;
    double elapsed_ms;
    if (EAT(p, "(") && eat_number(&p, &elapsed_ms) && STARTS(skip_blanks(p), "ms"))
        heading.elapsed_s = elapsed_ms / 1000;
    return heading;
}

/* A first sample that spans the uptime is totals, whatever its heading. Sleep shortens it, so the next
 * sample is a witness too. */
static inline bool is_initial(const Scanner *s, Heading heading, const char *next) {
    if (s->run_has_samples) return false;
    return spans_uptime(heading.elapsed_s, heading.local_s - s->local_boot_s) ||
           (heading.elapsed_s > SURELY_UPTIME_S && STARTS(next, SAMPLE_MARK) &&
            heading.elapsed_s > 20 * read_heading(next).elapsed_s);
}

#endif
