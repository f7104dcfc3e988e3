#include "platforms/amd/drm_clients.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "platforms/host/files.h"
#include "platforms/host/holders.h"

DEFINE_CLEANUP(DIR *, closedir)

// `info` is a file of /proc/PID/fdinfo, with lines such as "drm-memory-vram: 2048 KiB".
static double bytes_on_card(const char *info, const char *card) {
    const char *device = table_find(info, "drm-pdev") ?: table_find(info, "pdev");
    const char *amount = table_find(info, "drm-memory-vram") ?: table_find(info, "drm-total-vram");
    if (!device || !text_after(device, card))
        return 0;
    if (!amount)
        return INFINITY; // before Linux 5.19, it may have any amount
    char *unit = NULL;
    const double number = strtod(amount, &unit);
    return number * (text_after(unit, " MiB") ? 1 << 20 : text_after(unit, " KiB") ? 1 << 10 : 1);
}

// NAN if the process's files may not be read.
static double bytes_of_process(const char *process, const char *card) {
    CLEANUP(closedirp) DIR *files = opendir(PATH("%s/fdinfo", process));
    if (!files)
        return errno == ENOENT || errno == ESRCH ? 0 : NAN;
    double bytes = 0;
    for (const struct dirent *file; (file = readdir(files));) {
        char info[FILE_TEXT_SIZE];
        if (file_read(PATH("%s/fdinfo/%s", process, file->d_name), info, sizeof info) == -EACCES)
            return NAN;
        bytes += bytes_on_card(info, card);
    }
    return bytes;
}

struct drm_clients drm_find_clients(const struct inspect_request *request, const char *card) {
    // With hidepid, other users' processes are not even listed.
    struct drm_clients clients = {.all_visible = access("/proc/1", F_OK) == 0};
    CLEANUP(globfree) glob_t processes = folder_list(PATH("%s/proc", host_root()), "[1-9]*");
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const char *pid = basename(processes.gl_pathv[i]);
        if (access(PATH("%s/class/kfd/kfd/proc/%s", request->sysfs, pid), F_OK) == 0)
            continue;
        const double bytes = bytes_of_process(processes.gl_pathv[i], card);
        struct holders holder = {.pids = {(int32_t)strtol(pid, NULL, 10)}, .count = 1};
        if (isnan(bytes))
            clients.all_visible = false;
        else if (bytes > 0 && holders_drop_ignored(&holder, request))
            clients.ignored_bytes += bytes;
        else
            clients.bytes += bytes;
    }
    return clients;
}
