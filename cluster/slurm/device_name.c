#include "cluster/slurm/device_name.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file_or_device(const char *one, const char *other) {
    struct stat a, b;
    if (stat(one, &a) < 0 || stat(other, &b) < 0)
        return false;
    if (S_ISCHR(a.st_mode) && S_ISCHR(b.st_mode))
        return a.st_rdev == b.st_rdev;
    return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// sysfs lists a device's card file and its render file in one folder.
static bool is_same_drm_device(const char *sysfs, const char *name, const char *device) {
    char real[PATH_MAX], sibling[PATH_MAX];
    TEXT_FORMAT(sibling, "%s/class/drm/%s/device/drm/%s", sysfs,
                basename(realpath(name, real) ? real : name), basename(device));
    return access(sibling, F_OK) == 0;
}

bool device_name_matches(const char *sysfs, const char *name, const struct gpu_identity *gpu) {
    return *gpu->device &&
           (strcmp(name, gpu->device) == 0 || is_same_file_or_device(name, gpu->device) ||
            is_same_drm_device(sysfs, name, gpu->device));
}
