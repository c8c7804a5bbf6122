// A command and every process that descends from it.
#ifndef COREWATT_FAMILY_H
#define COREWATT_FAMILY_H

#include <stdbool.h>
#include <sys/types.h>

// Call before the command is forked. On Linux its orphans then become children of this process.
void adopt_orphans(void);
// Call before the command runs. `group` is its process group: its own pid, or one that it shares.
void found_family(pid_t command, pid_t group);
// Sends a signal (0 only counts) to each living member, and returns how many there were.
int signal_family(int signal_number);

#endif
