// Bytes from the System Management Controller. It answers slowly, so a thread of its own asks it.
#include <fnmatch.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "json.h"
#include "sampler.h"

// The only commands that are ever sent. None of them changes anything.
typedef enum { READ_BYTES = 5, KEY_AT_INDEX = 8, KEY_INFORMATION = 9 } Command;
enum { SMC_METHOD = 2, MOST_KEYS = 1 << 14, KEY_COUNT = '#' << 24 | 'K' << 16 | 'E' << 8 | 'Y' };

typedef struct {
    uint32_t key;
    uint8_t version_and_limits[24];
    uint32_t size, type;
    uint8_t attributes[4];
    uint8_t result, status, command;
    uint32_t index;
    uint8_t bytes[32];
} Message;
_Static_assert(sizeof(Message) == 80 && offsetof(Message, command) == 42 && offsetof(Message, bytes) == 48,
               "AppleSMC's layout");

typedef struct {
    uint32_t key, size, type;
    bool was_read;
    uint8_t bytes[32];
} Sensor;

static Port connection;
static Sensor *sensors;
static size_t sensor_count;
static unsigned pause_s;
// Guards each sensor's `was_read` and `bytes`.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool ask(Command command, Message question, Message *answer) {
    size_t size = sizeof *answer;
    question.command = (uint8_t)command;
    *answer = (Message){0};
    return !apple.IOConnectCallStructMethod(connection, SMC_METHOD, &question, sizeof question, answer, &size) &&
           !answer->result;
}

static const char *spelled(uint32_t code, char text[static 5]) {
    for (int index = 0; index < 4; index++) text[index] = (char)(code >> (24 - 8 * index));
    text[4] = 0;
    return text;
}

static bool connect_to_smc(void) {
    Port iterator = 0, chosen = 0;
    if (apple.IOServiceGetMatchingServices(MAIN_PORT, apple.IOServiceMatching("AppleSMC"), &iterator) || !iterator)
        return false;
    for (Port service; (service = apple.IOIteratorNext(iterator));) {
        char name[NAME_BYTES];
        bool preferred = !apple.IORegistryEntryGetName(service, name) && !strcmp(name, "AppleSMCKeysEndpoint");
        Port unwanted = service;
        if (!chosen || preferred) {
            unwanted = chosen;
            chosen = service;
        }
        if (unwanted) apple.IOObjectRelease(unwanted);
    }
    apple.IOObjectRelease(iterator);
    if (!chosen) return false;
    bool opened = !apple.IOServiceOpen(chosen, apple.own_task, 0, &connection);
    apple.IOObjectRelease(chosen);
    return opened;
}

static bool matches(uint32_t key, const char *const *patterns) {
    char name[5];
    for (; *patterns; patterns++)
        if (!fnmatch(*patterns, spelled(key, name), 0)) return true;
    return false;
}

static void find_sensors(const char *const *patterns) {
    Message answer;
    if (!ask(READ_BYTES, (Message){.key = KEY_COUNT, .size = 4}, &answer)) return;
    uint32_t count = 0;
    for (int index = 0; index < 4; index++) count = count << 8 | answer.bytes[index];
    if (count > MOST_KEYS) return;
    sensors = allocate(count, sizeof *sensors);
    for (uint32_t index = 0; index < count; index++) {
        if (!ask(KEY_AT_INDEX, (Message){.index = index}, &answer) || !matches(answer.key, patterns)) continue;
        uint32_t key = answer.key;
        if (ask(KEY_INFORMATION, (Message){.key = key}, &answer) && answer.size <= sizeof answer.bytes)
            sensors[sensor_count++] = (Sensor){.key = key, .size = answer.size, .type = answer.type};
    }
}

static void read_sensors(void) {
    for (Sensor *each = sensors; each < sensors + sensor_count; each++) {
        Message answer;
        bool was_read = ask(READ_BYTES, (Message){.key = each->key, .size = each->size}, &answer);
        pthread_mutex_lock(&lock);
        each->was_read = was_read;
        memcpy(each->bytes, answer.bytes, sizeof each->bytes);
        pthread_mutex_unlock(&lock);
    }
}

static void *keep_reading(void *unused) {
    for (;;) {
        sleep(pause_s);
        read_sensors();
    }
    return unused;
}

void start_smc(const char *const *patterns, unsigned period_s) {
    if (connect_to_smc()) find_sensors(patterns);
    if (!sensor_count) return;
    read_sensors();
    pause_s = period_s;
    pthread_t thread;
    // Without the thread, the first values would pass for new ones for ever.
    if (pthread_create(&thread, NULL, keep_reading, NULL)) sensor_count = 0;
}

void write_smc_keys(void) {
    char text[5];
    json_open('[');
    for (size_t index = 0; index < sensor_count; index++) {
        json_open('[');
        json_text(spelled(sensors[index].key, text));
        json_text(spelled(sensors[index].type, text));
        json_close(']');
    }
    json_close(']');
}

void write_smc_bytes(void) {
    json_open('[');
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < sensor_count; index++) {
        if (sensors[index].was_read)
            json_hex(sensors[index].bytes, sensors[index].size);
        else
            json_null();
    }
    pthread_mutex_unlock(&lock);
    json_close(']');
}
