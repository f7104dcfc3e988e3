#include "platforms/host/holders.h"

#include <math.h>
#include <string.h>

#include "platforms/host/files.h"

bool in_host_pid_namespace(void) {
    char name[32];
    link_read_name(PATH("%s/proc/self/ns/pid", host_root()), name, sizeof name);
    return strcmp(name, "pid:[4026531836]") == 0; // the kernel's PROC_PID_INIT_INO
}

static bool is_own_worker(const struct inspect_request *request, int32_t pid) {
    for (int i = 0; i < request->own_worker_count; i++)
        if (request->own_workers[i].pid == pid)
            return true;
    return false;
}

// A worker's one argument is its request, which names its GPUs.
static bool read_request(int32_t pid, struct probe_request *request) {
    char command[8 * PATH_MAX];
    const int length = file_read(PATH("/proc/%d/cmdline", pid), command, sizeof command);
    const int argument_at = (int)strlen(command) + 1;
    return length > argument_at &&
           request_parse(&probe_request_record, command + argument_at, request) >= 0;
}

static bool is_probing(int32_t pid, const char *id) {
    struct probe_request request;
    if (!read_request(pid, &request))
        return false;
    for (int32_t i = 0; i < request.peer_count; i++)
        if (strcmp(request.peers[i].id, id) == 0)
            return true;
    return strcmp(request.gpu.id, id) == 0;
}

static bool has_kernel_name(int32_t pid, const char *name) {
    enum { KERNELS_NAME_BYTES = 15 };
    char text[GPU_NAME_SIZE];
    return file_read(PATH("/proc/%d/comm", pid), text, sizeof text) > 0 &&
           strncmp(text, name, KERNELS_NAME_BYTES) == 0;
}

// Whether process `pid` runs `name`. Checks argv[0], and also comm, which has a script's name.
static bool runs_program(int32_t pid, const char *name) {
    char text[PATH_MAX];
    return (file_read(PATH("/proc/%d/cmdline", pid), text, sizeof text) > 0 &&
            strcmp(basename(text), name) == 0) ||
           has_kernel_name(pid, name);
}

static bool is_hot_or_throttled(const struct readings *readings) {
    return readings->throttled > 0 ||
           readings->temperature_celsius >= readings->temperature_limit_celsius ||
           readings->memory_temperature_celsius >= readings->memory_temperature_limit_celsius;
}

// A burn on one partition heats the whole card, so all its partitions are marked.
void holders_find_burns(const struct inspect_request *request,
                        struct platform_inspection *inspection) {
    struct gpu_inspection *const first = inspection->gpus, *const end =
                                                               first + inspection->gpu_count;
    bool any = false;
    for (const struct gpu_inspection *gpu = first; gpu < end; gpu++)
        any |= is_hot_or_throttled(&gpu->telemetry.readings);
    if (!any)
        return;

    char program[GPU_NAME_SIZE];
    TEXT_FORMAT(program, "gpuvet-worker-%s", name_of(&platform_names, (int)request->platform));
    CLEANUP(globfree) glob_t processes = folder_list("/proc", "[1-9]*");
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const int32_t pid = (int32_t)strtol(basename(processes.gl_pathv[i]), NULL, 10);
        struct probe_request burn;
        if (is_own_worker(request, pid) || !has_kernel_name(pid, program) ||
            !read_request(pid, &burn) || !(burn.burn_seconds > 0) ||
            strcmp(burn.sim_node, request->sim_node) != 0)
            continue;
        for (struct gpu_inspection *gpu = first; gpu < end; gpu++)
            gpu->burning |= strcmp(gpu->identity.id, burn.gpu.id) == 0 ||
                            strcmp(gpu->identity.card, burn.gpu.card) == 0;
    }
}

bool holders_drop(struct holders *holders, const char *name) {
    if (!in_host_pid_namespace())
        return false;
    const int before = holders->count;
    holders->count = 0;
    for (int i = 0; i < before; i++)
        if (!runs_program(holders->pids[i], name))
            holders->pids[holders->count++] = holders->pids[i];
    return holders->count < before;
}

bool holders_drop_ignored(struct holders *holders, const struct inspect_request *request) {
    bool dropped = false;
    for (int i = 0; i < request->ignored_process_count; i++)
        dropped |= holders_drop(holders, request->ignored_processes[i].name);
    return dropped;
}

// Adds the real user of process `pid`. Returns false if that cannot be read, or there is no room.
static bool add_user_of(struct gpu_users *users, int32_t pid) {
    char status[FILE_TEXT_SIZE];
    file_read(PATH("/proc/%d/status", pid), status, sizeof status);
    const double user = table_number(status, "Uid");
    return !isnan(user) && gpu_users_add(users, (int64_t)user);
}

static struct gpu_users find_users(const struct holders *holders,
                                   const struct inspect_request *request) {
    struct gpu_users users = {0};
    bool all_seen = in_host_pid_namespace() && holders->count < MAX_HOLDERS;
    for (int i = 0; all_seen && i < holders->count; i++)
        all_seen =
            is_own_worker(request, holders->pids[i]) || add_user_of(&users, holders->pids[i]);
    return all_seen ? users : (struct gpu_users){0};
}

bool holders_mark_busy(const struct holders *holders, const struct inspect_request *request,
                       struct gpu_inspection *gpu) {
    // A GPU that is busy already has processes that `holders` lacks, such as MPS's clients.
    if (gpu->access != ACCESS_BUSY)
        gpu->users = find_users(holders, request);

    int workers = 0, recognised = 0;
    for (int i = 0; i < request->own_worker_count; i++)
        workers += is_probing(request->own_workers[i].pid, gpu->identity.id);

    int32_t job_pid = 0;
    for (int i = 0; i < holders->count; i++) {
        if (is_own_worker(request, holders->pids[i]))
            recognised++;
        else
            job_pid = holders->pids[i];
    }

    // Inside a container, the driver lists our workers under host pids that we cannot map, so
    // subtract them by count.
    const int unidentified =
        workers > recognised && !in_host_pid_namespace() ? workers - recognised : 0;
    const int jobs = holders->count - recognised - unidentified;
    if (jobs == 1 && !unidentified)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by process %d", job_pid);
    else if (jobs > 0)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by %d process%s", jobs, jobs > 1 ? "es" : "");
    return workers > 0 || recognised > 0;
}

void gpu_check_memory_use(struct memory_use use, struct gpu_inspection *gpu) {
    static const double ROOM_TO_PROBE = 2.0 * (1 << 30);
    struct readings *readings = &gpu->telemetry.readings;
    const double unowned = use.bytes - use.client_bytes;
    readings->memory_unowned_bytes = unowned < 0 ? 0 : unowned;
    if (!(use.bytes > use.allowance))
        return;
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "%.0f MiB of its memory are in use", use.bytes / (1 << 20));
    // A full GPU is most often one whose job has just ended, so it is worth waiting for.
    const bool is_full = readings->memory_total_bytes - use.bytes < fmin(ROOM_TO_PROBE, use.bytes);
    if (use.client_bytes > IDLE_CLIENT_BYTES)
        gpu_restrict(gpu, ACCESS_BUSY, "%s by graphics, video or a virtual machine", message);
    else if (isnan(use.client_bytes) || is_full)
        gpu_restrict_without_owner(gpu, ACCESS_BUSY, message);
}

void gpu_assume_busy(struct gpu_inspection *gpu) {
    gpu_restrict_without_owner(
        gpu, ACCESS_BUSY, "it may be in use: neither its processes nor its memory can be seen");
}
