// Reads a buffer of the thread's own, one line of 128 bytes in each loop.
// `stream` reads every word, in order, for bandwidth. Checksum: the sum of the words.
// `chase` reads one word that says which line is next, for latency. Checksum: the sum of the lines' numbers.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "../kernel.h"

// A line is Apple silicon's cache line, and collector/loads/catalogue.py has its size too.
enum { LINE_BYTES = 128, LINE_WORDS = LINE_BYTES / sizeof(uint64_t), PAGE_BYTES = 16384 };
// A double holds this much of a sum exactly.
#define CHECKSUM_MASK ((UINT64_C(1) << 53) - 1)

typedef uint64_t word_pair __attribute__((vector_size(16), may_alias));

struct state {
    uint64_t *words;
    uint64_t line, sum;
};

static uint64_t lines = 256;
static bool chasing;

// BYTES stream|chase
void kernel_configure(char **settings) {
    lines = strtoull(settings[0], NULL, 10) / LINE_BYTES;
    chasing = strcmp(settings[1], "chase") == 0;
}

// Sattolo's shuffle, which leaves one cycle through every line. The links are offsets, because Apple's
// cores prefetch what looks like a pointer.
static void link_lines(uint64_t *words) {
    for (uint64_t line = 0; line < lines; line++) words[line * LINE_WORDS] = line * LINE_BYTES;
    uint64_t random = 1;
    for (uint64_t line = lines - 1; line > 0; line--) {
        random = random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        uint64_t other = (random >> 24) % line, link = words[line * LINE_WORDS];
        words[line * LINE_WORDS] = words[other * LINE_WORDS];
        words[other * LINE_WORDS] = link;
    }
}

const char *kernel_prepare(void *memory) {
    struct state *state = memory;
    void *buffer;
    if (posix_memalign(&buffer, PAGE_BYTES, lines * LINE_BYTES) != 0)
        return "the system will not give it so much memory; ask for a smaller size";
    state->words = buffer;
    // Every page is written now, and with words that macOS cannot compress or share.
    for (uint64_t word = 0; word < lines * LINE_WORDS; word++) state->words[word] = word * UINT64_C(0x9E3779B97F4A7C15);
    if (chasing) link_lines(state->words);
    return NULL;
}

// Eight sums, so that no addition waits for another.
static uint64_t sum_of_lines(const uint64_t *words, uint64_t count) {
    word_pair a = {0}, b = {0}, c = {0}, d = {0}, e = {0}, f = {0}, g = {0}, h = {0};
    for (const word_pair *next = (const word_pair *)words, *end = next + 8 * count; next < end; next += 8) {
        a += next[0], b += next[1], c += next[2], d += next[3];
        e += next[4], f += next[5], g += next[6], h += next[7];
    }
    word_pair all = a + b + c + d + e + f + g + h;
    return all[0] + all[1];
}

static void stream(struct state *state, uint64_t loops) {
    while (loops) {
        uint64_t count = lines - state->line < loops ? lines - state->line : loops;
        state->sum += sum_of_lines(state->words + state->line * LINE_WORDS, count);
        state->line = state->line + count < lines ? state->line + count : 0;
        loops -= count;
    }
}

static void chase(struct state *state, uint64_t loops) {
    const char *buffer = (const char *)state->words;
    uint64_t offset = state->line * LINE_BYTES, sum = state->sum;
    for (; loops; loops--) {
        offset = *(const uint64_t *)(buffer + offset);
        sum += offset / LINE_BYTES;
    }
    state->line = offset / LINE_BYTES;
    state->sum = sum;
}

double kernel_run(void *memory, uint64_t loops) {
    struct state *state = memory;
    if (chasing) chase(state, loops);
    else stream(state, loops);
    return (double)(state->sum & CHECKSUM_MASK);
}
