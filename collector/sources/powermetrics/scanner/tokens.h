/* Literals, numbers and dates. The buffer ends in PADDING zero bytes, so none of these checks for its end. */
#ifndef TOKENS_H
#define TOKENS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PADDING 128

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define STARTS(p, literal) (memcmp(p, literal, sizeof(literal) - 1) == 0)
#define EAT(p, literal) (STARTS(p, literal) ? ((p) += sizeof(literal) - 1, true) : false)

static inline bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }
static inline bool is_letter(char c) { return (unsigned char)((c | 0x20) - 'a') < 26; }
static inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

static inline const char *skip_blanks(const char *p) {
    while (is_blank(*p)) p++;
    return p;
}

static inline const char *trim_blanks(const char *start, const char *end) {
    while (end > start && is_blank(end[-1])) end--;
    return end;
}

/* For searching eight bytes at a time. Both Macs and PCs are little-endian. */
static inline uint64_t load_word(const char *p) {
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

/* The top bit of each byte that equals `c`, and perhaps of some after the first of them. */
static inline uint64_t bytes_equal(uint64_t word, unsigned char c) {
    const uint64_t ones = 0x0101010101010101u;
    word ^= ones * c;
    return (word - ones) & ~word & ones << 7;
}

/* strtod would take its decimal point from the locale, so it is handed the digits without one. */
static __attribute__((noinline, unused)) double long_number(const char *p, const char *end, int exponent) {
    char digits[400];
    size_t count = 0;
    if (end - p > 380) return NAN;
    for (; p < end; p++)
        if (*p != '.') digits[count++] = *p;
    snprintf(digits + count, sizeof digits - count, "e%d", exponent);
    double value = strtod(digits, NULL);
    return isinf(value) ? NAN : value;
}

/* Reads a correctly rounded number and moves past it. `nan` and `inf` give NaN. */
static inline __attribute__((always_inline)) bool eat_number(const char **cursor, double *value) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    bool negative = **cursor == '-';
    const char *start = *cursor + negative, *p = start;
    uint64_t mantissa = 0;
    while (is_digit(*p)) mantissa = mantissa * 10 + (uint64_t)(*p++ - '0');
    int digits = (int)(p - start), exponent = 0;
    if (*p == '.' && is_digit(p[1])) {
        const char *fraction = ++p;
        while (is_digit(*p)) mantissa = mantissa * 10 + (uint64_t)(*p++ - '0');
        exponent = (int)(fraction - p);
        digits -= exponent;
    }
    if (!digits) {
        if (!EAT(p, "nan") && !EAT(p, "NaN") && !EAT(p, "infinity") && !EAT(p, "inf")) return false;
        *value = NAN;
        *cursor = p;
        return true;
    }
    const char *digits_end = p;
    if ((*p | 0x20) == 'e' && is_digit(p[1 + (p[1] == '+' || p[1] == '-')])) {
        int sign = p[1] == '-' ? -1 : 1, power = 0;
        for (p += is_digit(p[1]) ? 1 : 2; is_digit(*p); p++)
            if (power < 10000) power = power * 10 + (*p - '0');
        exponent += sign * power;
    }
    double magnitude = digits > 15 || exponent < -22 || exponent > 22 ? long_number(start, digits_end, exponent)
                       : exponent < 0 ? (double)(int64_t)mantissa / tens[-exponent]
                                      : (double)(int64_t)mantissa * tens[exponent];
    *value = negative ? -magnitude : magnitude;
    *cursor = p;
    return true;
}

/* From one to `most` digits. */
static inline bool eat_digits(const char **cursor, int most, int *value) {
    const char *p = *cursor;
    for (*value = 0; is_digit(*p) && p - *cursor < most; p++) *value = *value * 10 + (*p - '0');
    bool found = p > *cursor;
    *cursor = p;
    return found;
}

typedef struct {
    int year, month, day, hour, minute, second;
} Date;

static inline bool eat_time_of_day(const char **p, Date *date) {
    return eat_digits(p, 2, &date->hour) && EAT(*p, ":") && eat_digits(p, 2, &date->minute) && EAT(*p, ":") &&
           eat_digits(p, 2, &date->second);
}

static inline double unix_seconds(Date date) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (date.year < 1970 || date.year > 2099 || date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > 31 || date.hour > 23 || date.minute > 59 || date.second > 60)
        return NAN;
    int leap_days = (date.year + (date.month > 2) - 1969) / 4;
    int days = (date.year - 1970) * 365 + leap_days + days_before[date.month - 1] + date.day - 1;
    return days * 86400.0 + date.hour * 3600 + date.minute * 60 + date.second;
}

#endif
