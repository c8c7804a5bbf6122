#include "apple.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

Apple apple;

static void *required(void *found) {
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return found;
}

#define LOOK_UP(result, name, ...) apple.name = (result(*)(__VA_ARGS__))required(dlsym(library, #name));

void load_apple(void) {
    void *library = required(dlopen("/usr/lib/libIOReport.dylib", RTLD_NOW));
    IOREPORT_CALLS(LOOK_UP)
    library = required(dlopen("/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation", RTLD_NOW));
    CORE_FOUNDATION_CALLS(LOOK_UP)
    library = required(dlopen("/System/Library/Frameworks/IOKit.framework/IOKit", RTLD_NOW));
    IOKIT_CALLS(LOOK_UP)
    library = required(dlopen("/usr/lib/libSystem.B.dylib", RTLD_NOW));
    SYSTEM_CALLS(LOOK_UP)
    apple.own_task = *(Port *)required(dlsym(library, "mach_task_self_"));
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

CFRef new_string(const char *text) { return apple.CFStringCreateWithCString(NULL, text, CF_UTF8); }
