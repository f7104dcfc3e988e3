#include "platforms/amd/use.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "platforms/amd/telemetry.h"
#include "platforms/host/holders.h"
#include "platforms/host/pci.h"

enum {
    IDLE_MEMORY_BYTES = 512 << 20, // room for the driver's own buffers, which sysfs counts as used
    RECHECK_TRIES = 10,
    RECHECK_PAUSE_US = 50000,
};

struct use {
    struct holders holders;
    bool listed;          // whether KFD's processes could be read
    bool running;         // whether a holder is certainly alive
    double process_bytes; // memory of all processes on the whole card
};

static bool has_queue(const char *process, uint32_t gpu_id) {
    CLEANUP(globfree) glob_t queues = folder_list(process, "queues/*/gpuid");
    for (size_t i = 0; i < queues.gl_pathc; i++)
        if (file_read_number(queues.gl_pathv[i]) == gpu_id)
            return true;
    return false;
}

static double bytes_held(const char *process, const struct kfd_node *node) {
    return fmax(0, file_read_number(PATH("%s/vram_%u", process, node->gpu_id)));
}

static bool on_same_card(const struct kfd_node *a, const struct kfd_node *b) {
    return a->domain == b->domain && a->location >> 3 == b->location >> 3;
}

// KFD lists every ROCm process under every GPU, so count one only if it has a queue or memory on
// this GPU.
static void count_process(const char *process, const struct kfd_topology *topology,
                          const struct kfd_node *node, struct use *use) {
    const double held = bytes_held(process, node);
    for (const struct kfd_node *other = topology->nodes; other < topology->nodes + topology->count;
         other++)
        if (on_same_card(other, node))
            use->process_bytes += other == node ? held : bytes_held(process, other);

    const bool queued = has_queue(process, node->gpu_id);
    if (!queued && held == 0)
        return;
    const int32_t pid = (int32_t)strtol(basename(process), NULL, 10);
    const bool pids_are_visible = in_host_pid_namespace();
    if (pids_are_visible && kill(pid, 0) < 0 && errno == ESRCH)
        return;
    use->running |= queued || pids_are_visible;
    if (use->holders.count < MAX_HOLDERS)
        use->holders.pids[use->holders.count++] = pid;
}

static struct use read_use(const char *sysfs, const struct kfd_topology *topology,
                           const struct kfd_node *node) {
    const struct path folder = path_format("%s/class/kfd/kfd/proc", sysfs);
    struct use use = {.listed = node->gpu_id && access(folder.text, R_OK | X_OK) == 0};
    CLEANUP(globfree) glob_t processes = folder_list(folder.text, "[1-9]*");
    for (size_t i = 0; i < processes.gl_pathc; i++)
        count_process(processes.gl_pathv[i], topology, node, &use);
    return use;
}

// Marks the GPU busy if it is in use. Returns false if that may be due only to a process that has
// just ended.
static bool check_use_once(const struct inspect_request *request,
                           const struct kfd_topology *topology, int position,
                           struct gpu_inspection *gpu) {
    struct use use = read_use(request->sysfs, topology, &topology->nodes[position]);
    holders_drop_ignored(&use.holders, request);
    if (!holders_mark_busy(&use.holders, request, gpu)) {
        const double used = amd_memory_used(PCI_FOLDER(request->sysfs, gpu->identity.card));
        if (used - use.process_bytes > IDLE_MEMORY_BYTES)
            gpu_mark_busy_by_memory(used - use.process_bytes, gpu);
        if (isnan(used) && !use.listed) {
            gpu_assume_busy(gpu);
            return true;
        }
    }
    if (gpu->access != ACCESS_BUSY || (use.running && use.holders.count > 0))
        return true;
    gpu->owner_unseen = true;
    return false;
}

// KFD lists a process, and keeps its memory, for a moment after it ends, so check again until that
// is ruled out. Otherwise our own crashed worker would look like a job, and the crash would be put
// down to that job.
void amd_check_use(const struct inspect_request *request, const struct kfd_topology *topology,
                   int position, struct gpu_inspection *gpu) {
    const struct gpu_inspection before = *gpu;
    for (int tries = 1; !check_use_once(request, topology, position, gpu) && tries < RECHECK_TRIES;
         tries++) {
        usleep(RECHECK_PAUSE_US);
        *gpu = before;
    }
}
