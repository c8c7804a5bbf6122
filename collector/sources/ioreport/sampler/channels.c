// IOReport's channels. Its getters write into a channel, so only one thread may call these.
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "sampler.h"

enum { FORMAT_SIMPLE = 1, FORMAT_STATE = 2 };

// How an IOReportElement, in xnu's IOReportTypes.h, begins.
typedef struct {
    uint64_t provider, channel, type, updated_ticks;
} Element;

typedef struct Subscription {
    CFRef handle, subscribed, sample;
    // The channels as they were listed. Totals are written in this order, without their names.
    long count;
    Element *listed;
    struct Subscription *next;
} Subscription;

static Subscription *first, **last = &first;
static CFRef channels_key, elements_key;

static CFRef channels_in(CFRef sample) { return sample ? apple.CFDictionaryGetValue(sample, channels_key) : NULL; }

static long count_of(CFRef channels) { return channels ? apple.CFArrayGetCount(channels) : 0; }

static Element element_of(CFRef channel) {
    Element element = {0};
    CFRef data = apple.CFDictionaryGetValue(channel, elements_key);
    if (data && apple.CFGetTypeID(data) == apple.CFDataGetTypeID() &&
        apple.CFDataGetLength(data) >= (long)sizeof element)
        memcpy(&element, apple.CFDataGetBytePtr(data), sizeof element);
    return element;
}

static int32_t state_count(CFRef channel) {
    return apple.IOReportChannelGetFormat(channel) == FORMAT_STATE ? apple.IOReportStateGetCount(channel) : 0;
}

// What this creates is needed until the program ends.
void subscribe(const char *group, const char *subgroup) {
    if (!channels_key) {
        channels_key = new_string("IOReportChannels");
        elements_key = new_string("RawElements");
    }
    CFRef found = apple.IOReportCopyChannelsInGroup(new_string(group), subgroup ? new_string(subgroup) : NULL, 0, 0, 0);
    if (!count_of(channels_in(found))) return;
    CFRef wanted = apple.CFDictionaryCreateMutableCopy(NULL, 0, found), subscribed = NULL;
    CFRef handle = apple.IOReportCreateSubscription(NULL, wanted, &subscribed, 0, NULL);
    if (!handle || !subscribed) return;
    *last = allocate(1, sizeof **last);
    **last = (Subscription){.handle = handle, .subscribed = subscribed};
    last = &(*last)->next;
}

static void take_samples(void) {
    for (Subscription *each = first; each; each = each->next) {
        if (each->sample) apple.CFRelease(each->sample);
        each->sample = apple.IOReportCreateSamples(each->handle, each->subscribed, NULL);
    }
}

void write_channel_list(void) {
    take_samples();
    json_open('[');
    for (Subscription *each = first; each; each = each->next) {
        CFRef channels = channels_in(each->sample);
        each->count = count_of(channels);
        each->listed = allocate((size_t)each->count, sizeof(Element));
        for (long index = 0; index < each->count; index++) {
            CFRef channel = apple.CFArrayGetValueAtIndex(channels, index);
            each->listed[index] = element_of(channel);
            json_open('[');
            json_cf_text(apple.IOReportChannelGetGroup(channel));
            json_cf_text(apple.IOReportChannelGetSubGroup(channel));
            json_cf_text(apple.IOReportChannelGetChannelName(channel));
            json_cf_text(apple.IOReportChannelGetUnitLabel(channel));
            json_open('[');
            for (int32_t state = 0, count = state_count(channel); state < count; state++)
                json_cf_text(apple.IOReportStateGetNameForIndex(channel, state));
            json_close(']');
            json_close(']');
        }
    }
    json_close(']');
}

static void write_total(CFRef channel, Element listed) {
    Element element = element_of(channel);
    if (element.provider != listed.provider || element.channel != listed.channel) {
        json_null();
        return;
    }
    json_open('[');
    json_integer((int64_t)element.updated_ticks);
    if (apple.IOReportChannelGetFormat(channel) == FORMAT_SIMPLE)
        json_integer(apple.IOReportSimpleGetIntegerValue(channel, NULL));
    for (int32_t state = 0, count = state_count(channel); state < count; state++)
        json_integer(apple.IOReportStateGetResidency(channel, state));
    json_close(']');
}

void write_totals(void) {
    take_samples();
    json_open('[');
    for (Subscription *each = first; each; each = each->next) {
        CFRef channels = channels_in(each->sample);
        long count = count_of(channels);
        for (long index = 0; index < each->count; index++) {
            if (index < count)
                write_total(apple.CFArrayGetValueAtIndex(channels, index), each->listed[index]);
            else
                json_null();
        }
    }
    json_close(']');
}
