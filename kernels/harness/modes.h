// The harness's modes. Each takes the arguments that follow its name; main.c lists them.
#ifndef COREWATT_MODES_H
#define COREWATT_MODES_H

int run_kernel(char **arguments);
int run_command(char **arguments);

#endif
