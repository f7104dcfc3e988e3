#include "burn/host_memory.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"

// What follows `key` on the first line of a file that has it; empty if none does.
static void read_after_key(const char *folder, const char *name, const char *key,
                           char rest[PATH_MAX]) {
    char path[PATH_MAX], line[PATH_MAX];
    TEXT_FORMAT(path, "%s/%s", folder, name);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    *rest = '\0';
    while (file && !*rest && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strstr(line, key))
            text_format(rest, PATH_MAX, "%s", strstr(line, key) + strlen(key));
    }
}

static double read_number(const char *folder, const char *name, const char *key) {
    char text[PATH_MAX], *end = NULL;
    read_after_key(folder, name, key, text);
    const double number = strtod(text, &end);
    return end == text ? NAN : number;
}

// Checks our cgroup and all its ancestors, since Slurm puts its limit on the job and not the task.
static double cgroup_memory_left(const char *root, const char *key, const char *mount,
                                 const char *limit, const char *usage) {
    char group[PATH_MAX], folder[PATH_MAX];
    read_after_key(root, "proc/self/cgroup", key, group);
    TEXT_APPEND(group, "/");
    double least = NAN;
    for (char *end; (end = strrchr(group, '/'));) {
        *end = '\0';
        TEXT_FORMAT(folder, "%s/sys/fs/cgroup%s%s", root, mount, group);
        least = fmin(least, read_number(folder, limit, "") - read_number(folder, usage, ""));
    }
    return least;
}

int64_t host_memory_available(const char *root) {
    const double available = fmax(1024 * read_number(root, "proc/meminfo", "MemAvailable:"), 0);
    const double unified = cgroup_memory_left(root, "0::", "", "memory.max", "memory.current");
    const double legacy = cgroup_memory_left(root, ":memory:", "/memory", "memory.limit_in_bytes",
                                             "memory.usage_in_bytes");
    return (int64_t)fmax(fmin(available, fmin(unified, legacy)), 0);
}
