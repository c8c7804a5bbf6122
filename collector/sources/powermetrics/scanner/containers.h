/* A growing array, and a list of distinct names. */
#ifndef CONTAINERS_H
#define CONTAINERS_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *data;
    size_t count, capacity, item_size;
    jmp_buf *on_failure; /* taken with SCAN_NO_MEMORY */
} Array;

void array_grow(Array *array, size_t extra);

/* Under the address sanitizer, makes any use of the spare capacity an error. */
void array_fence(Array *array, int closed);

/* Room for `extra` more items, not initialised. Earlier pointers into the array become invalid. */
static inline void *array_add(Array *array, size_t extra) {
    if (!array->data || extra > array->capacity - array->count) array_grow(array, extra);
    array->count += extra;
    return array->data + (array->count - extra) * array->item_size;
}

#define ADD(array, Type) (*(Type *)array_add(&(array), 1))
#define AT(array, Type, index) (((Type *)(void *)(array).data)[index])

typedef struct {
    Array bytes, ends, slots;
} Names;

void names_init(Names *names, jmp_buf *on_failure);
void names_free(Names *names);
void names_clear(Names *names);
/* The name's position, after adding it if it is new. */
int32_t names_add(Names *names, const char *text, size_t size);
const char *names_get(const Names *names, size_t position, size_t *size);

#endif
