// JSON on standard output, from one thread. Each value puts the comma before itself.
#pragma once

#include "apple.h"

void json_open(char bracket);
void json_close(char bracket);
void json_key(const char *key);
void json_null(void);
void json_integer(int64_t value);
void json_text(const char *text);
// NULL is written as "".
void json_cf_text(CFRef string);
void json_hex(const uint8_t *bytes, size_t count);
// Ends the program if nobody reads any more.
void json_end_line(void);
