#include "platforms/nvidia/access.h"

#include <errno.h>
#include <math.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "platforms/host/device_file.h"
#include "platforms/host/files.h"
#include "platforms/host/holders.h"

static void check_modes(struct nvml_gpu *device, struct gpu_inspection *gpu) {
    unsigned mig = 0, pending_mig = 0;
    if (!NVML_ASK(device, DeviceGetMigMode, &mig, &pending_mig) && mig == NVML_DEVICE_MIG_ENABLE)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "MIG is on, and gpuvet probes whole GPUs only; add it to gpus.exclude");

    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    if (NVML_ASK(device, DeviceGetComputeMode, &mode) || mode == NVML_COMPUTEMODE_DEFAULT)
        return;
    gpu->exclusive = true;
    if (mode == NVML_COMPUTEMODE_PROHIBITED)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "its compute mode is Prohibited; change that with nvidia-smi --compute-mode");
    gpu_restrict(gpu, ACCESS_ON_REQUEST,
                 "in exclusive-process mode, where a probe could turn a job away, so it is probed "
                 "only on request");
}

static bool can_reach_mps(void) {
    const char *pipes = getenv("CUDA_MPS_PIPE_DIRECTORY");
    return access(PATH("%s%s/control", host_root(), pipes ? pipes : "/tmp/nvidia-mps"), F_OK) == 0;
}

// A worker would become a client of a waiting MPS daemon, and keep other users' jobs out.
static void check_mps(struct nvml_gpu *device, bool has_server, struct gpu_inspection *gpu) {
    if (has_server || can_reach_mps()) {
        gpu->exclusive = true;
        gpu_restrict(gpu, ACCESS_ON_REQUEST,
                     "MPS is set up, and a stray client can break it, so it is probed only on "
                     "request");
    }
    unsigned clients = 0;
    if (NVML_ASK(device, DeviceGetMPSComputeRunningProcesses_v3, &clients, NULL) ==
        NVML_ERROR_INSUFFICIENT_SIZE) {
        gpu->exclusive = true;
        gpu_restrict(gpu, ACCESS_BUSY, "in use through MPS");
    }
}

// Without /dev/nvidia-uvm NVML works, but CUDA fails as if the GPU were broken. CUDA normally
// creates it through the set-user-id nvidia-modprobe, which cannot work under NoNewPrivileges.
static void require_uvm(struct gpu_inspection *gpu) {
    const char *uvm = "/dev/nvidia-uvm";
    if (device_file_error(uvm) != ENOENT)
        device_file_require(uvm, gpu);
    else if (!device_file_error("/dev/nvidiactl") && geteuid() != 0 &&
             prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                     "%s does not exist; as root, run nvidia-modprobe -u -c 0", uvm);
}

// One of the driver's lists of processes.
struct clients {
    nvmlReturn_t error;
    struct holders holders;
    double bytes; // of them all; INFINITY if the driver does not say
};

static struct clients list_clients(struct nvml_gpu *device,
                                   nvmlReturn_t (*query)(nvmlDevice_t, unsigned *,
                                                         nvmlProcessInfo_t *)) {
    nvmlProcessInfo_t processes[MAX_HOLDERS] = {{0}};
    unsigned count = MAX_HOLDERS;
    struct clients clients = {.error = NVML_ERROR_FUNCTION_NOT_FOUND};
    if (query)
        clients.error = nvml_note_status(device, query(device->device, &count, processes));
    for (unsigned i = 0; !clients.error && i < count && i < MAX_HOLDERS; i++) {
        const unsigned long long bytes = processes[i].usedGpuMemory;
        clients.holders.pids[clients.holders.count++] = (int32_t)processes[i].pid;
        clients.bytes += bytes > 0 && bytes != ULLONG_MAX ? (double)bytes : (double)INFINITY;
    }
    return clients;
}

// Accounts for the clients that are not CUDA's: virtual machines, and graphics.
static void add_other_clients(struct nvml_gpu *device, const struct inspect_request *request,
                              struct memory_use *use) {
    unsigned guests = 0;
    struct clients graphics =
        list_clients(device, device->nvml->DeviceGetGraphicsRunningProcesses_v3);
    holders_drop_ignored(&graphics.holders, request);
    if (NVML_ASK(device, DeviceGetActiveVgpus, &guests, NULL) == NVML_ERROR_INSUFFICIENT_SIZE)
        use->client_bytes = use->bytes;
    else if (graphics.error && !nvml_lacks(graphics.error))
        use->client_bytes = NAN;
    else if (graphics.holders.count > 0)
        use->client_bytes = graphics.bytes;
    else
        use->bytes -= graphics.bytes;
}

// For a GPU on which all of CUDA's clients, if any, are to be ignored. Memory in use reveals a
// context even if a container hides its process. The exception is a GPU that is a NUMA node, as on
// GH200, where Linux keeps its page cache in that memory.
static void check_memory_use(struct nvml_gpu *device, const struct inspect_request *request,
                             const struct clients *ignored, struct gpu_inspection *gpu) {
    const bool all_visible = !ignored->error && in_host_pid_namespace();
    struct memory_use use = {.bytes = gpu->telemetry.readings.memory_used_bytes - ignored->bytes,
                             .allowance = IDLE_CLIENT_BYTES,
                             .client_bytes = all_visible ? 0 : NAN};
    unsigned numa_node = 0;
    if (isnan(use.bytes) && !all_visible)
        gpu_assume_busy(gpu);
    if (all_visible && use.bytes > use.allowance) {
        if (!NVML_ASK(device, DeviceGetNumaNodeId, &numa_node))
            return;
        add_other_clients(device, request, &use);
    }
    gpu_check_memory_use(use, gpu);
}

void nvidia_check_access(struct nvml_gpu *device, const struct inspect_request *request,
                         struct gpu_inspection *gpu) {
    check_modes(device, gpu);
    require_uvm(gpu);

    struct clients cuda = list_clients(device, device->nvml->DeviceGetComputeRunningProcesses_v3);
    if (cuda.error == NVML_ERROR_INSUFFICIENT_SIZE)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by over %d processes", MAX_HOLDERS);

    // In exclusive mode, any holder other than an MPS server keeps a worker out, so it cannot be
    // ignored.
    const bool has_server = (!gpu->exclusive || can_reach_mps()) &&
                            holders_drop(&cuda.holders, "nvidia-cuda-mps-server");
    if (!gpu->exclusive)
        holders_drop_ignored(&cuda.holders, request);
    check_mps(device, has_server, gpu);
    if (!holders_mark_busy(&cuda.holders, request, gpu) && access_is_idle(gpu->access))
        check_memory_use(device, request, &cuda, gpu);
}
