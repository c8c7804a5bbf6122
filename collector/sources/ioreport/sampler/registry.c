// Properties from the I/O Registry: which core is which, and the frequency and voltage tables.
#include <fnmatch.h>
#include <stdlib.h>

#include "json.h"
#include "sampler.h"

static void write_property(const char *key, CFRef value) {
    int64_t number;
    if (apple.CFGetTypeID(value) == apple.CFDataGetTypeID()) {
        json_key(key);
        json_hex(apple.CFDataGetBytePtr(value), (size_t)apple.CFDataGetLength(value));
    } else if (apple.CFGetTypeID(value) == apple.CFNumberGetTypeID() &&
               apple.CFNumberGetValue(value, CF_INT64, &number)) {
        json_key(key);
        json_integer(number);
    }
}

static void write_properties(Port entry, const char *const *patterns) {
    CFRef properties = NULL;
    if (apple.IORegistryEntryCreateCFProperties(entry, &properties, NULL, 0) || !properties) return;
    size_t count = (size_t)apple.CFDictionaryGetCount(properties);
    CFRef *keys = allocate(2 * count, sizeof *keys), *values = keys + count;
    apple.CFDictionaryGetKeysAndValues(properties, keys, values);
    for (size_t index = 0; index < count; index++) {
        char key[NAME_BYTES];
        if (!apple.CFStringGetCString(keys[index], key, sizeof key, CF_UTF8)) continue;
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (!fnmatch(*pattern, key, 0)) write_property(key, values[index]);
    }
    free(keys);
    apple.CFRelease(properties);
}

// Releases the iterator, which is 0 if nothing was found.
static void write_entries(Port iterator, const char *name_pattern, const char *const *key_patterns) {
    json_open('[');
    for (Port entry; iterator && (entry = apple.IOIteratorNext(iterator)); apple.IOObjectRelease(entry)) {
        char name[NAME_BYTES];
        if (apple.IORegistryEntryGetName(entry, name) || fnmatch(name_pattern, name, 0)) continue;
        json_open('{');
        json_key("name");
        json_text(name);
        write_properties(entry, key_patterns);
        json_close('}');
    }
    json_close(']');
    if (iterator) apple.IOObjectRelease(iterator);
}

void write_cpus(void) {
    Port iterator = 0, cpus = apple.IORegistryEntryFromPath(MAIN_PORT, "IODeviceTree:/cpus");
    if (cpus) {
        if (apple.IORegistryEntryGetChildIterator(cpus, "IODeviceTree", &iterator)) iterator = 0;
        apple.IOObjectRelease(cpus);
    }
    write_entries(iterator, "cpu*", (const char *const[]){"logical-*", "cluster-*", "die-*", NULL});
}

void write_tables(void) {
    Port iterator = 0;
    if (apple.IOServiceGetMatchingServices(MAIN_PORT, apple.IOServiceMatching("AppleARMIODevice"), &iterator))
        iterator = 0;
    write_entries(iterator, "pmgr*", (const char *const[]){"voltage-states*", NULL});
}
