#include "monitor/workers/proc_files.h"

#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "common/record.h"
#include "common/text.h"

// Finds `key` in one of a process's files, and returns what follows its last occurrence.
static const char *read_proc(int32_t pid, const char *name, const char *key, char text[4096]) {
    char path[48];
    TEXT_FORMAT(path, "/proc/%d/%s", pid, name);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, 4095, file) : 0] = '\0';
    const char *last = NULL;
    for (const char *found = text; (found = strstr(found, key)); found++)
        last = found + strlen(key);
    return last;
}

int64_t process_start_time(int32_t pid) {
    enum { FIELDS_BEFORE_START_TIME = 19 };
    char text[4096];
    const char *field = read_proc(pid, "stat", ") ", text);
    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoll(field, NULL, 10) : UNKNOWN;
}

// A zombie with no threads left and no tracer counts as gone: it holds no GPU, and in a container
// it may never be reaped.
bool process_is_alive(int32_t pid, int64_t start_time) {
    char text[4096];
    if (start_time == UNKNOWN || process_start_time(pid) != start_time ||
        !read_proc(pid, "status", "State:", text))
        return false;
    return !strstr(text, "\nState:\tZ") || !strstr(text, "\nThreads:\t1\n") ||
           !strstr(text, "\nTracerPid:\t0\n");
}
