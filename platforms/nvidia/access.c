#include "platforms/nvidia/access.h"

#include <errno.h>
#include <math.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "platforms/host/device_file.h"
#include "platforms/host/files.h"
#include "platforms/host/holders.h"

// More than a login screen takes, and less than any CUDA context.
enum { IDLE_MEMORY_BYTES = 64 << 20 };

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

static nvmlReturn_t list_holders(struct nvml_gpu *device, struct holders *holders) {
    nvmlProcessInfo_t processes[MAX_HOLDERS] = {{0}};
    unsigned count = MAX_HOLDERS;
    const nvmlReturn_t error =
        NVML_ASK(device, DeviceGetComputeRunningProcesses_v3, &count, processes);
    for (unsigned i = 0; !error && i < count && i < MAX_HOLDERS; i++)
        holders->pids[holders->count++] = (int32_t)processes[i].pid;
    return error;
}

// Memory in use reveals a context even if a container hides its process. The exception is a GPU
// that is a NUMA node, as on GH200, where Linux keeps its page cache in that memory.
static void check_memory_use(struct nvml_gpu *device, bool all_visible,
                             struct gpu_inspection *gpu) {
    const double used = gpu->telemetry.readings.memory_used_bytes;
    unsigned numa_node = 0;
    if (isnan(used) && !all_visible)
        gpu_assume_busy(gpu);
    else if (used > IDLE_MEMORY_BYTES &&
             (!all_visible || NVML_ASK(device, DeviceGetNumaNodeId, &numa_node)))
        gpu_mark_busy_by_memory(used, gpu);
}

void nvidia_check_access(struct nvml_gpu *device, const struct inspect_request *request,
                         struct gpu_inspection *gpu) {
    check_modes(device, gpu);
    require_uvm(gpu);

    struct holders holders = {.count = 0};
    const nvmlReturn_t error = list_holders(device, &holders);
    if (error == NVML_ERROR_INSUFFICIENT_SIZE)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by over %d processes", MAX_HOLDERS);

    // In exclusive mode, any holder other than an MPS server keeps a worker out, so it cannot be
    // ignored.
    const bool has_server =
        (!gpu->exclusive || can_reach_mps()) && holders_drop(&holders, "nvidia-cuda-mps-server");
    const bool has_ignored = !gpu->exclusive && holders_drop_ignored(&holders, request);
    check_mps(device, has_server, gpu);
    if (!holders_mark_busy(&holders, request, gpu) && !has_server && !has_ignored)
        check_memory_use(device, !error && in_host_pid_namespace(), gpu);
}
