/* A libFuzzer target for both scanners. Besides memory safety it checks that the columns are
 * consistent, and that they do not depend on where the input is split into chunks. */
#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <string.h>

#include "columns.h"
#include "scanner.h"

static int is_name(const Scanner *s, NameList list, double code) {
    return isnan(code) || (code >= 0 && code < (double)scanner_name_count(s, list));
}

static void check_columns(const Scanner *s) {
    size_t sample_count = scanner_rows(s, OUT_SAMPLES);
    const SampleRow *samples = scanner_data(s, OUT_SAMPLES);
    for (size_t i = 0; i < sample_count; i++) {
        assert(samples[i].sample == (double)i && (!i || samples[i].offset > samples[i - 1].offset));
        assert(is_name(s, NAMES_LABELS, samples[i].thermal_pressure));
    }
    const ClusterRow *clusters = scanner_data(s, OUT_CLUSTERS);
    for (size_t i = 0; i < scanner_rows(s, OUT_CLUSTERS); i++) {
        assert(!isnan(clusters[i].cluster) && is_name(s, NAMES_LABELS, clusters[i].cluster));
        assert(!isnan(clusters[i].layout) && is_name(s, NAMES_LAYOUTS, clusters[i].layout));
    }
    const CoreRow *cores = scanner_data(s, OUT_CORES);
    for (size_t i = 0; i < scanner_rows(s, OUT_CORES); i++)
        assert(cores[i].cpu >= 0 && is_name(s, NAMES_LABELS, cores[i].cluster));
    for (Output output = OUT_TASKS; output <= OUT_COALITIONS; output++) {
        const TaskRow *tasks = scanner_data(s, output);
        for (size_t i = 0; i < scanner_rows(s, output); i++)
            assert(tasks[i].sample < (double)sample_count && is_name(s, NAMES_PROCESSES, tasks[i].name));
    }
    const int32_t *units = scanner_data(s, OUT_DVFS_UNIT);
    const double *shares = scanner_data(s, OUT_DVFS_TIME);
    for (size_t i = 0; i < scanner_rows(s, OUT_DVFS_SAMPLE); i++)
        assert(is_name(s, NAMES_UNITS, units[i]) && !(shares[i] < 0 || shares[i] > 100));
}

static void check_same(const Scanner *one, const Scanner *other) {
    for (Output output = 0; output < OUT_COUNT; output++)
        assert(scanner_rows(one, output) == scanner_rows(other, output));
    for (Counter counter = 0; counter < COUNT_KINDS; counter++)
        assert(scanner_count(one, counter) == scanner_count(other, counter));
    const SampleRow *ours = scanner_data(one, OUT_SAMPLES), *theirs = scanner_data(other, OUT_SAMPLES);
    for (size_t i = 0; i < scanner_rows(one, OUT_SAMPLES); i++) assert(!memcmp(ours + i, theirs + i, sizeof *ours));
    size_t steps = scanner_rows(one, OUT_DVFS_TIME) * sizeof(double);
    assert(!steps || !memcmp(scanner_data(one, OUT_DVFS_TIME), scanner_data(other, OUT_DVFS_TIME), steps));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *data = (const char *)bytes;
    Scanner *whole = scanner_new(0), *split = scanner_new(0);
    Status expected = scanner_feed(whole, data, size, 1), status = SCAN_OK;
    size_t step = 1 + size * 7919 % 1500;
    for (size_t at = 0; at < size && status == SCAN_OK; at += step)
        status = scanner_feed(split, data + at, size - at < step ? size - at : step, 0);
    if (status == SCAN_OK) status = scanner_feed(split, "", 0, 1);
    assert(status == expected);
    if (status == SCAN_OK) {
        check_columns(whole);
        check_same(whole, split);
    }
    scanner_free(whole);
    scanner_free(split);
    return 0;
}
