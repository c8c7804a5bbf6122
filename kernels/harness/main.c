// The load harness. Only corewatt calls it, with arguments that it has checked.
#define _GNU_SOURCE
#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel.h"
#include "modes.h"

static const char usage[] = "This program is part of corewatt: run `corewatt load` instead.\n"
                            "  kernel CHANNEL LIBRARY THREADS QOS LOOPS DURATION_NS DUTY pthread|gcd [SETTING...]\n"
                            "  command CHANNEL QOS DURATION_NS SHARED_GROUP PROGRAM [ARGUMENT...]\n"
                            "  as-user NAME UID GID PROGRAM [ARGUMENT...]\n";

// Here and not between Python's fork and exec, where looking up groups is unsafe on macOS.
static int run_as_user(char **arguments) {
    uid_t user = (uid_t)strtoul(arguments[1], NULL, 10);
    gid_t group = (gid_t)strtoul(arguments[2], NULL, 10);
    if (setgid(group) == 0 && initgroups(arguments[0], group) == 0 && setuid(user) == 0)
        execvp(arguments[3], arguments + 3);
    fprintf(stderr, "cannot run %s as %s: %s\n", arguments[3], arguments[0], strerror(errno));
    return 126;
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "as-user") == 0 && count >= 6) return run_as_user(arguments + 2);
    bool kernel = strcmp(mode, "kernel") == 0 && count >= 10;
    if (!kernel && !(strcmp(mode, "command") == 0 && count >= 7)) {
        fputs(usage, stderr);
        return 2;
    }
    open_channel(atoi(arguments[2]));
    return kernel ? run_kernel(arguments + 3) : run_command(arguments + 3);
}
