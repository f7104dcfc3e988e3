#include "platforms/amd/use.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "platforms/amd/drm_clients.h"
#include "platforms/amd/telemetry.h"
#include "platforms/host/holders.h"
#include "platforms/host/pci.h"

enum {
    IDLE_MEMORY_BYTES = 512 << 20, // room for the driver's own buffers, which sysfs counts as used
    RECHECK_TRIES = 10,
    RECHECK_PAUSE_US = 50000,
};

struct use {
    struct holders holders;      // of this GPU
    struct holders card_holders; // of any partition of its card
    bool listed;                 // whether KFD's processes could be read
    bool running;                // whether a holder is certainly alive
    double process_bytes;        // memory of all living processes on the whole card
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

static void add_holder(struct holders *holders, int32_t pid) {
    if (holders->count < MAX_HOLDERS)
        holders->pids[holders->count++] = pid;
}

// KFD lists every ROCm process under every GPU, so count one only where it has a queue or memory.
static void count_process(const char *process, const struct kfd_topology *topology,
                          const struct kfd_node *node, struct use *use) {
    const int32_t pid = (int32_t)strtol(basename(process), NULL, 10);
    const bool pids_are_visible = in_host_pid_namespace();
    if (pids_are_visible && kill(pid, 0) < 0 && errno == ESRCH)
        return;
    bool on_card = false;
    for (const struct kfd_node *part = topology->nodes; part < topology->nodes + topology->count;
         part++) {
        if (!on_same_card(part, node))
            continue;
        const double held = bytes_held(process, part);
        const bool queued =
            (part == node || (!on_card && held == 0)) && has_queue(process, part->gpu_id);
        use->process_bytes += held;
        on_card |= queued || held > 0;
        if (part == node && (queued || held > 0)) {
            use->running |= queued || pids_are_visible;
            add_holder(&use->holders, pid);
        }
    }
    if (on_card)
        add_holder(&use->card_holders, pid);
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

// Accounts for the clients that KFD does not list. Instinct cards have no graphics engine, so there
// a process that we may not look into is not taken for one.
static void add_other_clients(const struct inspect_request *request, const struct gpu_identity *gpu,
                              const struct holders *counted, struct memory_use *use) {
    const struct drm_clients clients = drm_find_clients(request, gpu->card, counted);
    use->bytes -= clients.ignored_bytes;
    use->client_bytes = clients.all_visible || amd_is_instinct(gpu->arch) ? clients.bytes : NAN;
}

// For a GPU that no job and none of our workers is listed on. KFD's figures leave out a process's
// managed memory, so beside one on another partition the rest is not known to be unowned.
static struct memory_use read_memory_use(const struct inspect_request *request,
                                         const struct use *use, const struct gpu_identity *gpu) {
    struct holders jobs = use->card_holders;
    holders_drop_ignored(&jobs, request);
    const bool all_visible = use->listed && in_host_pid_namespace() && jobs.count == 0;
    return (struct memory_use){.bytes = amd_memory_used(PCI_FOLDER(request->sysfs, gpu->card)) -
                                        use->process_bytes,
                               .allowance = IDLE_MEMORY_BYTES,
                               .client_bytes = all_visible ? 0 : NAN};
}

// Marks the GPU busy if it is in use. Returns false if what it found may be due only to a process
// that has just ended. The slow search for other clients is left to the `last` try.
static bool check_use_once(const struct inspect_request *request,
                           const struct kfd_topology *topology, int position, bool last,
                           struct gpu_inspection *gpu) {
    struct use use = read_use(request->sysfs, topology, &topology->nodes[position]);
    holders_drop_ignored(&use.holders, request);
    const bool has_worker = holders_mark_busy(&use.holders, request, gpu);
    if (gpu->access == ACCESS_BUSY) {
        gpu->owner_unseen = !use.running;
        return use.running;
    }
    if (has_worker)
        return true;

    struct memory_use memory = read_memory_use(request, &use, &gpu->identity);
    if (isnan(memory.bytes) && !use.listed)
        gpu_assume_busy(gpu);
    const bool in_use = memory.bytes > memory.allowance;
    if (in_use && last && !isnan(memory.client_bytes))
        add_other_clients(request, &gpu->identity, &use.card_holders, &memory);
    gpu_check_memory_use(memory, gpu);
    return !in_use;
}

// KFD lists a process, and keeps its memory, for a moment after it ends, so check again until that
// is ruled out. Otherwise our own crashed worker would look like a job, and the crash would be put
// down to that job.
void amd_check_use(const struct inspect_request *request, const struct kfd_topology *topology,
                   int position, struct gpu_inspection *gpu) {
    const struct gpu_inspection before = *gpu;
    for (int tries = 1;; tries++) {
        const bool last = tries == RECHECK_TRIES;
        if (check_use_once(request, topology, position, last, gpu) || last)
            return;
        usleep(RECHECK_PAUSE_US);
        *gpu = before;
    }
}
