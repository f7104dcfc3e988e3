#include "monitor/folder.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

int folder_make(const char *folder) {
    char path[PATH_MAX];
    memcpy(path, folder, strlen(folder) + 1);
    for (char *slash = path; *path && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    return mkdir(path, 0755) < 0 && errno != EEXIST ? -errno : 0;
}
