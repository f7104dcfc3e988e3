#include "platforms/host/device_file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platforms/host/files.h"

int device_file_error(const char *path) {
    return faccessat(AT_FDCWD, PATH("%s%s", host_root(), path), R_OK | W_OK, AT_EACCESS) < 0 ? errno
                                                                                             : 0;
}

static void explain_mode(const char *path, struct gpu_inspection *gpu) {
    struct stat status = {0};
    stat(PATH("%s%s", host_root(), path), &status);

    char buffer[16384], name[GPU_NAME_SIZE];
    struct group entry, *group = NULL;
    if (getgrgid_r(status.st_gid, &entry, buffer, sizeof buffer, &group) == 0 && group)
        TEXT_SET(name, group->gr_name);
    else
        TEXT_FORMAT(name, "%u", status.st_gid);
    const bool group_may = (status.st_mode & 0060) == 0060;
    gpu_restrict(gpu, ACCESS_PERMISSION_DENIED, "may not open %s (group %s, mode %04o); %s", path,
                 name, status.st_mode & 0777,
                 group_may ? "add gpuvet's user to that group"
                           : "let a group of gpuvet's user read and write it");
}

bool device_file_require(const char *path, struct gpu_inspection *gpu) {
    const int error = device_file_error(path);
    if (error == EACCES)
        explain_mode(path, gpu);
    else if (error == ENOENT)
        gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                     "%s does not exist here; in a container, pass that device in", path);
    else if (error)
        gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                     "may not open %s; allow that device in the container, job or systemd unit",
                     path);
    return error == 0;
}
