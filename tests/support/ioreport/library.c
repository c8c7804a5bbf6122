// Stands in for the parts of IOReport, CoreFoundation, IOKit and libSystem that the sampler calls.
//
// $STAND_IN_IOREPORT names a file that describes the chip: chip.py writes it. Counters grow at fixed rates.
// The library aborts on a command that would write to the SMC, and on a sample that is never released.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STRING = 1, DATA, NUMBER, ARRAY, DICTIONARY, MOST = 2048, MOST_STATES = 64, TASK = 0x103, CONNECTION = 0x707 };
#define TICKS_PER_S 24000000

typedef struct Object {
    int type;
    long count;
    int64_t number;
    void *bytes;
    struct Object **keys, **values;
    struct Channel *channel;
    bool is_sample;
} Object;

typedef struct Channel {
    Object *group, *subgroup, *name, *unit, *states[MOST_STATES], *dictionary;
    int state_count;
    // The driver updates it this often: 0 for whenever it is asked.
    double period_s, rates[MOST_STATES];
    uint64_t element[8];
} Channel;

typedef struct {
    char *service, *name;
    Object *properties;
} Entry;

typedef struct {
    uint32_t key, type;
    Object *data;
} Key;

static Channel channels[MOST];
static Entry entries[MOST];
static Key keys[MOST];
static int channel_count, entry_count, key_count, pressure, live_samples;
static long readings, exits_after = -1, hangs_after = -1;
static const char *refused = "", *iterated;
static int next_entry;
static uint64_t now_ticks, zero_ticks, sampled_ticks;
uint32_t mach_task_self_ = TASK;

static Object *new(int type) {
    Object *object = calloc(1, sizeof *object);
    object->type = type;
    return object;
}

static Object *string(const char *text) {
    Object *object = new(STRING);
    object->bytes = strdup(text);
    return object;
}

static Object *data(const char *hex) {
    Object *object = new(DATA);
    object->bytes = malloc(strlen(hex) / 2 + 1);
    for (; *hex; hex += 2) sscanf(hex, "%2hhx", (uint8_t *)object->bytes + object->count++);
    return object;
}

static Object *add(Object *container, Object *key, Object *value) {
    size_t size = (size_t)(container->count + 1) * sizeof value;
    container->keys = realloc(container->keys, size);
    container->values = realloc(container->values, size);
    container->keys[container->count] = key;
    container->values[container->count++] = value;
    return container;
}

static bool is(const Object *text, const char *other) { return !strcmp(text->bytes, other); }

static uint32_t code(const char *text) {
    return (uint32_t)text[0] << 24 | (uint32_t)text[1] << 16 | (uint32_t)text[2] << 8 | (uint32_t)text[3];
}

uint64_t mach_absolute_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now_ticks = (uint64_t)now.tv_sec * TICKS_PER_S + (uint64_t)now.tv_nsec * 3 / 125;
}

#define FIELD strsep(&rest, "\t\n")

static void read_channel(char *rest) {
    Channel *channel = &channels[channel_count++];
    channel->group = string(FIELD);
    channel->subgroup = string(FIELD);
    channel->name = string(FIELD);
    channel->unit = string(FIELD);
    channel->period_s = atof(FIELD);
    channel->rates[0] = atof(FIELD);
    for (char *state; (state = FIELD) && *state; channel->state_count++) {
        channel->states[channel->state_count] = string(state);
        channel->rates[channel->state_count] = atof(FIELD);
    }
    channel->element[0] = 0x100000183;
    channel->element[1] = (uint64_t)channel_count;
    Object *raw = new(DATA);
    raw->bytes = channel->element;
    raw->count = sizeof channel->element;
    channel->dictionary = add(new(DICTIONARY), string("RawElements"), raw);
    channel->dictionary->channel = channel;
}

static void read_entry(char *rest) {
    Entry *entry = &entries[entry_count++];
    entry->service = strdup(FIELD);
    entry->name = strdup(FIELD);
    entry->properties = new(DICTIONARY);
    for (char *key; (key = FIELD) && *key;) {
        char *text = FIELD;
        Object *value = *text == '=' ? new(NUMBER) : data(text);
        value->number = atoll(text + 1);
        add(entry->properties, string(key), value);
    }
}

static void read_chip(FILE *file) {
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *rest = line, *what = FIELD;
        if (!strcmp(what, "channel")) read_channel(rest);
        if (!strcmp(what, "entry")) read_entry(rest);
        if (!strcmp(what, "pressure")) pressure = atoi(FIELD);
        if (!strcmp(what, "refuses")) refused = strdup(FIELD);
        if (!strcmp(what, "exits_after")) exits_after = atol(FIELD);
        if (!strcmp(what, "hangs_after")) hangs_after = atol(FIELD);
        if (!strcmp(what, "key")) {
            keys[key_count].key = code(FIELD);
            keys[key_count].type = code(FIELD);
            keys[key_count++].data = data(FIELD);
        }
    }
    zero_ticks = mach_absolute_time();
}

// The sampler is compiled with this in the place of dlopen. Without a chip, there is no library to load.
void *stand_in_dlopen(const char *path, int flags) {
    static FILE *file;
    const char *chip = getenv("STAND_IN_IOREPORT");
    if (!file && chip && (file = fopen(chip, "r"))) read_chip(file);
    return dlopen(file ? NULL : path, flags);
}

int mach_timebase_info(uint32_t *timebase) {
    timebase[0] = 125;
    timebase[1] = 3;
    return 0;
}

uint32_t notify_register_check(const char *name, int *token) {
    *token = 7;
    return strcmp(name, "com.apple.system.thermalpressurelevel") != 0;
}

uint32_t notify_get_state(int token, uint64_t *state) {
    if (readings == exits_after) exit(3);
    while (readings == hangs_after) pause();
    readings++;
    *state = (uint64_t)pressure;
    return token != 7;
}

// CoreFoundation

void CFRelease(Object *object) { live_samples -= object->is_sample; }
unsigned long CFGetTypeID(Object *object) { return (unsigned long)object->type; }
unsigned long CFDataGetTypeID(void) { return DATA; }
unsigned long CFNumberGetTypeID(void) { return NUMBER; }
long CFDataGetLength(Object *object) { return object->count; }
void *CFDataGetBytePtr(Object *object) { return object->bytes; }
long CFArrayGetCount(Object *object) { return object->count; }
long CFDictionaryGetCount(Object *object) { return object->count; }
Object *CFArrayGetValueAtIndex(Object *object, long index) { return object->values[index]; }
Object *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding) { return string(text); }
Object *CFDictionaryCreateMutableCopy(void *allocator, long capacity, Object *object) { return object; }

unsigned char CFStringGetCString(Object *object, char *buffer, long size, uint32_t encoding) {
    return snprintf(buffer, (size_t)size, "%s", (char *)object->bytes) < size;
}

unsigned char CFNumberGetValue(Object *object, long type, int64_t *number) {
    *number = object->number;
    return type == 4;
}

Object *CFDictionaryGetValue(Object *object, Object *key) {
    for (long index = 0; index < object->count; index++)
        if (is(object->keys[index], key->bytes)) return object->values[index];
    return NULL;
}

void CFDictionaryGetKeysAndValues(Object *object, Object **names, Object **values) {
    for (long index = 0; index < object->count; index++) {
        names[index] = object->keys[index];
        values[index] = object->values[index];
    }
}

// IOReport

Object *IOReportCopyChannelsInGroup(Object *group, Object *subgroup, uint64_t a, uint64_t b, uint64_t c) {
    Object *found = new(ARRAY);
    for (Channel *each = channels; each < channels + channel_count; each++)
        if (is(each->group, group->bytes) && (!subgroup || is(each->subgroup, subgroup->bytes)))
            add(found, NULL, each->dictionary);
    return found->count ? add(new(DICTIONARY), string("IOReportChannels"), found) : NULL;
}

Object *IOReportCreateSubscription(void *a, Object *wanted, Object **subscribed, uint64_t b, void *c) {
    return is(wanted->values[0]->values[0]->channel->group, refused) ? NULL : (*subscribed = wanted);
}

Object *IOReportCreateSamples(Object *subscription, Object *subscribed, void *unused) {
    if (++live_samples > 16) abort();
    sampled_ticks = now_ticks;
    for (long index = 0; index < subscribed->values[0]->count; index++) {
        Channel *channel = subscribed->values[0]->values[index]->channel;
        uint64_t step = (uint64_t)(channel->period_s * TICKS_PER_S);
        channel->element[3] = sampled_ticks - (step ? (sampled_ticks - zero_ticks) % step : 0);
    }
    subscribed->is_sample = true;
    return subscribed;
}

// As after a day of running. A negative rate stands for no value.
static int64_t total(Channel *channel, int state) {
    double seconds = 86400 + (double)(channel->element[3] - zero_ticks) / TICKS_PER_S;
    return channel->rates[state] < 0 ? INT64_MIN : (int64_t)(channel->rates[state] * seconds);
}

Object *IOReportChannelGetGroup(Object *of) { return of->channel->group; }
Object *IOReportChannelGetSubGroup(Object *of) { return is(of->channel->subgroup, "") ? NULL : of->channel->subgroup; }
Object *IOReportChannelGetChannelName(Object *of) { return of->channel->name; }
Object *IOReportChannelGetUnitLabel(Object *of) { return of->channel->unit; }
uint8_t IOReportChannelGetFormat(Object *of) { return of->channel->state_count ? 2 : 1; }
int64_t IOReportSimpleGetIntegerValue(Object *of, void *unused) { return total(of->channel, 0); }
int32_t IOReportStateGetCount(Object *of) { return of->channel->state_count; }
Object *IOReportStateGetNameForIndex(Object *of, int32_t state) { return of->channel->states[state]; }
int64_t IOReportStateGetResidency(Object *of, int32_t state) { return total(of->channel, state); }

// IOKit. An entry's port is its position plus 1, and there is one iterator at a time.

static int iterate(const char *service, uint32_t *iterator) {
    iterated = service;
    next_entry = 0;
    *iterator = 1;
    return 0;
}

Object *IOServiceMatching(const char *service) { return string(service); }
int IOServiceGetMatchingServices(uint32_t port, Object *match, uint32_t *out) { return iterate(match->bytes, out); }
uint32_t IORegistryEntryFromPath(uint32_t port, const char *path) { return !strcmp(path, "IODeviceTree:/cpus"); }
int IORegistryEntryGetChildIterator(uint32_t entry, const char *plane, uint32_t *out) { return iterate(plane, out); }
int IOObjectRelease(uint32_t port) { return 0; }

uint32_t IOIteratorNext(uint32_t iterator) {
    while (next_entry < entry_count)
        if (!strcmp(entries[next_entry++].service, iterated)) return (uint32_t)next_entry;
    return 0;
}

int IORegistryEntryGetName(uint32_t entry, char *name) {
    strcpy(name, entries[entry - 1].name);
    return 0;
}

int IORegistryEntryCreateCFProperties(uint32_t entry, Object **properties, void *allocator, uint32_t options) {
    *properties = entries[entry - 1].properties;
    return 0;
}

int IOServiceOpen(uint32_t entry, uint32_t task, uint32_t type, uint32_t *connection) {
    *connection = CONNECTION;
    return task != TASK || strcmp(entries[entry - 1].name, "AppleSMCKeysEndpoint");
}

// By the offsets that macmon and mactop use, and not by the sampler's own struct.
int IOConnectCallStructMethod(uint32_t connection, uint32_t method, const uint8_t *in, size_t size, uint8_t *out,
                              size_t *out_size) {
    if (connection != CONNECTION || method != 2 || size != 80 || *out_size != 80) return 1;
    uint32_t wanted, index, asked_size;
    memcpy(&wanted, in, 4);
    memcpy(&asked_size, in + 28, 4);
    memcpy(&index, in + 44, 4);
    memset(out, 0, 80);
    if (in[42] != 5 && in[42] != 8 && in[42] != 9) abort();
    if (in[42] == 5 && wanted == code("#KEY")) {
        out[50] = (uint8_t)(key_count >> 8);
        out[51] = (uint8_t)key_count;
        return 0;
    }
    for (Key *key = keys; key < keys + key_count; key++) {
        uint32_t length = (uint32_t)key->data->count;
        if (in[42] == 8 ? key != keys + index : key->key != wanted) continue;
        if (in[42] == 8) memcpy(out, &key->key, 4);
        if (in[42] == 9) memcpy(out + 28, &length, 4), memcpy(out + 32, &key->type, 4);
        if (in[42] == 5 && asked_size != length) break;
        if (in[42] == 5) memcpy(out + 48, key->data->bytes, length);
        return 0;
    }
    out[40] = 132;
    return 0;
}
