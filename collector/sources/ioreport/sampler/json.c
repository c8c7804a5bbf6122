#include "json.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool after_value;

static void put(char character) { putchar_unlocked(character); }

static void begin_value(void) {
    if (after_value) put(',');
    after_value = true;
}

static void put_hex(uint8_t byte) {
    put("0123456789abcdef"[byte >> 4]);
    put("0123456789abcdef"[byte & 15]);
}

void json_open(char bracket) {
    begin_value();
    put(bracket);
    after_value = false;
}

void json_close(char bracket) {
    put(bracket);
    after_value = true;
}

void json_key(const char *key) {
    json_text(key);
    put(':');
    after_value = false;
}

void json_null(void) {
    begin_value();
    fputs("null", stdout);
}

// By hand, since a reading has some 2,000 numbers and printf would be most of this program's cost.
void json_integer(int64_t value) {
    char digits[20];
    int count = 0;
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do digits[count++] = (char)('0' + size % 10);
    while (size /= 10);
    begin_value();
    if (value < 0) put('-');
    while (count) put(digits[--count]);
}

void json_text(const char *text) {
    begin_value();
    put('"');
    for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\') {
            fputs("\\u00", stdout);
            put_hex(*byte);
        } else {
            put((char)*byte);
        }
    }
    put('"');
}

void json_cf_text(CFRef string) {
    char text[NAME_BYTES];
    json_text(string && apple.CFStringGetCString(string, text, sizeof text, CF_UTF8) ? text : "");
}

void json_hex(const uint8_t *bytes, size_t count) {
    begin_value();
    put('"');
    for (size_t index = 0; index < count; index++) put_hex(bytes[index]);
    put('"');
}

void json_end_line(void) {
    put('\n');
    after_value = false;
    if (fflush(stdout)) exit(1);
}
