// The calls into Apple's libraries. All are looked up at run time, since IOReport has no header and is not on
// disk. So the program builds with no SDK.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef const void *CFRef;
typedef uint32_t Port;
typedef struct {
    uint32_t numerator, denominator;
} Timebase;

enum { CF_UTF8 = 0x08000100, CF_INT64 = 4, MAIN_PORT = 0, NAME_BYTES = 128 };

#define CORE_FOUNDATION_CALLS(CALL)                                            \
    CALL(void, CFRelease, CFRef)                                               \
    CALL(unsigned long, CFGetTypeID, CFRef)                                    \
    CALL(unsigned long, CFDataGetTypeID, void)                                 \
    CALL(unsigned long, CFNumberGetTypeID, void)                               \
    CALL(CFRef, CFStringCreateWithCString, CFRef, const char *, uint32_t)      \
    CALL(unsigned char, CFStringGetCString, CFRef, char *, long, uint32_t)     \
    CALL(unsigned char, CFNumberGetValue, CFRef, long, void *)                 \
    CALL(long, CFDataGetLength, CFRef)                                         \
    CALL(const uint8_t *, CFDataGetBytePtr, CFRef)                             \
    CALL(long, CFArrayGetCount, CFRef)                                         \
    CALL(CFRef, CFArrayGetValueAtIndex, CFRef, long)                           \
    CALL(long, CFDictionaryGetCount, CFRef)                                    \
    CALL(CFRef, CFDictionaryGetValue, CFRef, CFRef)                            \
    CALL(void, CFDictionaryGetKeysAndValues, CFRef, CFRef *, CFRef *)          \
    CALL(CFRef, CFDictionaryCreateMutableCopy, CFRef, long, CFRef)

#define IOKIT_CALLS(CALL)                                                      \
    CALL(CFRef, IOServiceMatching, const char *)                               \
    CALL(int, IOServiceGetMatchingServices, Port, CFRef, Port *)               \
    CALL(Port, IOIteratorNext, Port)                                           \
    CALL(int, IOObjectRelease, Port)                                           \
    CALL(Port, IORegistryEntryFromPath, Port, const char *)                    \
    CALL(int, IORegistryEntryGetChildIterator, Port, const char *, Port *)     \
    CALL(int, IORegistryEntryGetName, Port, char *)                            \
    CALL(int, IORegistryEntryCreateCFProperties, Port, CFRef *, CFRef, uint32_t) \
    CALL(int, IOServiceOpen, Port, Port, uint32_t, Port *)                     \
    CALL(int, IOConnectCallStructMethod, Port, uint32_t, const void *, size_t, void *, size_t *)

#define IOREPORT_CALLS(CALL)                                                   \
    CALL(CFRef, IOReportCopyChannelsInGroup, CFRef, CFRef, uint64_t, uint64_t, uint64_t) \
    CALL(CFRef, IOReportCreateSubscription, void *, CFRef, CFRef *, uint64_t, CFRef) \
    CALL(CFRef, IOReportCreateSamples, CFRef, CFRef, CFRef)                    \
    CALL(CFRef, IOReportChannelGetGroup, CFRef)                                \
    CALL(CFRef, IOReportChannelGetSubGroup, CFRef)                             \
    CALL(CFRef, IOReportChannelGetChannelName, CFRef)                          \
    CALL(CFRef, IOReportChannelGetUnitLabel, CFRef)                            \
    CALL(uint8_t, IOReportChannelGetFormat, CFRef)                             \
    CALL(int64_t, IOReportSimpleGetIntegerValue, CFRef, void *)                \
    CALL(int32_t, IOReportStateGetCount, CFRef)                                \
    CALL(CFRef, IOReportStateGetNameForIndex, CFRef, int32_t)                  \
    CALL(int64_t, IOReportStateGetResidency, CFRef, int32_t)

#define SYSTEM_CALLS(CALL)                                                     \
    CALL(uint64_t, mach_absolute_time, void)                                   \
    CALL(int, mach_timebase_info, Timebase *)                                  \
    CALL(uint32_t, notify_register_check, const char *, int *)                 \
    CALL(uint32_t, notify_get_state, int, uint64_t *)

#define AS_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    CORE_FOUNDATION_CALLS(AS_FIELD)
    IOKIT_CALLS(AS_FIELD)
    IOREPORT_CALLS(AS_FIELD)
    SYSTEM_CALLS(AS_FIELD)
    Port own_task;
} Apple;

extern Apple apple;

// Each of these ends the program, with the reason, if it fails.
void load_apple(void);
void *allocate(size_t count, size_t size);

CFRef new_string(const char *text);
