/* The table under `*** Running tasks ***`, whose columns depend on powermetrics' options. */
#ifndef TEXT_TASKS_H
#define TEXT_TASKS_H

#include "state.h"

#define MAX_TASK_VALUES 96

typedef struct {
    size_t start;  /* of its title, from the start of the line */
    size_t offset; /* in a TaskRow */
} TaskColumn;

typedef struct {
    TaskColumn columns[MAX_TASK_VALUES]; /* a title over two values has two, with one start */
    size_t count;                        /* 0 outside the table */
    size_t indent;
    bool has_unknown_titles, closed;
    double coalition;
} TaskTable;

/* False if the line is not the table's heading. */
bool read_task_heading(Scanner *s, TaskTable *table, const char *line, const char *end);
/* False if the line is not a whole row. */
bool read_task_row(Scanner *s, TaskTable *table, const char *line, const char *end);

#endif
