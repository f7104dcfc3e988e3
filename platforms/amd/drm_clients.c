#include "platforms/amd/drm_clients.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "platforms/host/files.h"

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

static bool is_among(int32_t pid, const struct holders *holders) {
    for (int i = 0; i < holders->count; i++)
        if (holders->pids[i] == pid)
            return true;
    return false;
}

struct drm_clients drm_find_clients(const struct inspect_request *request, const char *card,
                                    const struct holders *counted) {
    // With hidepid, other users' processes are not even listed.
    struct drm_clients clients = {.all_visible = access("/proc/1", F_OK) == 0};
    CLEANUP(globfree) glob_t processes = folder_list(PATH("%s/proc", host_root()), "[1-9]*");
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const int32_t pid = (int32_t)strtol(basename(processes.gl_pathv[i]), NULL, 10);
        if (is_among(pid, counted))
            continue;
        const double bytes = bytes_of_process(processes.gl_pathv[i], card);
        // A ROCm process opens every card and has page tables on each, so only a known and large
        // amount makes it a client.
        if (access(PATH("%s/class/kfd/kfd/proc/%d", request->sysfs, pid), F_OK) == 0 &&
            !(isfinite(bytes) && bytes > IDLE_CLIENT_BYTES))
            continue;
        struct holders holder = {.pids = {pid}, .count = 1};
        if (isnan(bytes))
            clients.all_visible = false;
        else if (bytes > 0 && holders_drop_ignored(&holder, request))
            clients.ignored_bytes += bytes;
        else
            clients.bytes += bytes;
    }
    return clients;
}
