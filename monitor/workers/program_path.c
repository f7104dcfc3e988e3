#include "monitor/workers/program_path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int worker_program_path(const char *name, char path[PATH_MAX]) {
    // Strips "bin/NAME" from our own path, and with it the " (deleted)" that an upgrade appends.
    char prefix[PATH_MAX] = "";
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        prefix[0] = '\0';
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';

    const int length = snprintf(path, PATH_MAX, "%s/" GPUVET_WORKER_DIR "/%s", prefix, name);
    return length < PATH_MAX && access(path, F_OK) == 0 ? 0 : -ENOENT;
}
