// The parts of the sampler. Each `write_` function writes one JSON value.
#pragma once

#include "apple.h"

// A group that is absent, or that refuses, is left out. `subgroup` may be NULL.
void subscribe(const char *group, const char *subgroup);
void write_channel_list(void);
void write_totals(void);

void write_cpus(void);
void write_tables(void);

// Reads the keys that match one of the patterns, now and then once in every period.
void start_smc(const char *const *patterns, unsigned period_s);
void write_smc_keys(void);
void write_smc_bytes(void);
