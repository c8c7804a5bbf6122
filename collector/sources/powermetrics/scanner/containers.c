#include "containers.h"

#include <stdlib.h>
#include <string.h>

#include "scanner.h"

void array_grow(Array *array, size_t extra) {
    size_t needed = array->count + extra;
    size_t capacity = needed + needed / 2 + 16;
    char *data = realloc(array->data, capacity * array->item_size);
    if (!data) longjmp(*array->on_failure, SCAN_NO_MEMORY);
    array->data = data;
    array->capacity = capacity;
}

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define SANITIZED
#endif
#endif

void array_fence(Array *array, int closed) {
#ifdef SANITIZED
    (closed ? __asan_poison_memory_region : __asan_unpoison_memory_region)(
        array->data + array->count * array->item_size, (array->capacity - array->count) * array->item_size);
#else
    (void)array, (void)closed;
#endif
}

void names_init(Names *names, jmp_buf *on_failure) {
    names->bytes = (Array){.item_size = 1, .on_failure = on_failure};
    names->ends = (Array){.item_size = sizeof(size_t), .on_failure = on_failure};
    names->slots = (Array){.item_size = sizeof(int32_t), .on_failure = on_failure};
}

void names_free(Names *names) {
    free(names->bytes.data);
    free(names->ends.data);
    free(names->slots.data);
}

void names_clear(Names *names) { names->bytes.count = names->ends.count = names->slots.count = 0; }

const char *names_get(const Names *names, size_t position, size_t *size) {
    size_t start = position ? AT(names->ends, size_t, position - 1) : 0;
    *size = AT(names->ends, size_t, position) - start;
    return names->bytes.data + start;
}

static uint64_t hash(const char *text, size_t size) {
    const uint64_t golden = 0x9e3779b97f4a7c15u;
    uint64_t mixed = size, word;
    for (; size >= sizeof word; text += sizeof word, size -= sizeof word) {
        memcpy(&word, text, sizeof word);
        mixed = (mixed ^ word) * golden;
        mixed ^= mixed >> 32;
    }
    for (word = 0; size; size--) word = word << 8 | (unsigned char)*text++;
    mixed = (mixed ^ word) * golden;
    return (mixed ^ mixed >> 32) * golden >> 32;
}

/* The slot that holds the name's position, or the empty one (-1) where it belongs. */
static int32_t *find_slot(const Names *names, const char *text, size_t size) {
    for (uint64_t probe = hash(text, size);; probe++) {
        int32_t *slot = &AT(names->slots, int32_t, probe & (names->slots.count - 1));
        if (*slot < 0) return slot;
        size_t held_size;
        const char *held = names_get(names, (size_t)*slot, &held_size);
        if (held_size == size && memcmp(held, text, size) == 0) return slot;
    }
}

static void double_slots(Names *names) {
    array_add(&names->slots, names->slots.count ? names->slots.count : 64);
    memset(names->slots.data, 0xff, names->slots.count * sizeof(int32_t));
    for (size_t position = 0, size; position < names->ends.count; position++) {
        const char *text = names_get(names, position, &size);
        *find_slot(names, text, size) = (int32_t)position;
    }
}

int32_t names_add(Names *names, const char *text, size_t size) {
    if (names->ends.count * 2 >= names->slots.count) double_slots(names);
    int32_t *slot = find_slot(names, text, size);
    if (*slot < 0) {
        memcpy(array_add(&names->bytes, size), text, size);
        *slot = (int32_t)names->ends.count;
        ADD(names->ends, size_t) = names->bytes.count;
    }
    return *slot;
}
