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

static void judge_modes(const struct nvml *nvml, nvmlDevice_t device, struct gpu_inspection *gpu) {
    unsigned mig = 0, pending_mig = 0;
    if (!nvml->DeviceGetMigMode(device, &mig, &pending_mig) && mig == NVML_DEVICE_MIG_ENABLE)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "MIG is on, and gpuvet probes whole GPUs only; add it to gpus.exclude");

    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    if (nvml->DeviceGetComputeMode(device, &mode) || mode == NVML_COMPUTEMODE_DEFAULT)
        return;
    gpu->exclusive = true;
    if (mode == NVML_COMPUTEMODE_PROHIBITED)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "its compute mode is Prohibited; change that with nvidia-smi --compute-mode");
    gpu_restrict(gpu, ACCESS_ON_REQUEST,
                 "in exclusive-process mode, where a probe could turn a job away, so it is probed "
                 "only on request");
}

// A worker would become a client of a waiting MPS daemon, and keep other users' jobs out.
static void judge_mps(const struct nvml *nvml, nvmlDevice_t device, struct gpu_inspection *gpu) {
    const char *pipes = getenv("CUDA_MPS_PIPE_DIRECTORY");
    pipes = pipes ? pipes : "/tmp/nvidia-mps";
    if (access(PATH("%s%s/control", host_root(), pipes), F_OK) == 0) {
        gpu->exclusive = true;
        gpu_restrict(gpu, ACCESS_ON_REQUEST,
                     "MPS is set up in %s, and a stray client can break it, so it is probed only "
                     "on request",
                     pipes);
    }
    unsigned clients = 0;
    if (nvml->DeviceGetMPSComputeRunningProcesses_v3(device, &clients, NULL) ==
        NVML_ERROR_INSUFFICIENT_SIZE) {
        gpu->exclusive = true;
        gpu_restrict(gpu, ACCESS_BUSY, "in use through MPS");
    }
}

// NVML works without this device, but CUDA fails as if the GPU were broken. CUDA has the
// set-user-id nvidia-modprobe make it, which a service without new privileges cannot do.
static void require_uvm(struct gpu_inspection *gpu) {
    const char *uvm = "/dev/nvidia-uvm";
    if (device_file_error(uvm) != ENOENT)
        device_file_require(uvm, gpu);
    else if (!device_file_error("/dev/nvidiactl") && geteuid() != 0 &&
             prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                     "%s does not exist; as root, run nvidia-modprobe -u -c 0", uvm);
}

static nvmlReturn_t list_holders(const struct nvml *nvml, nvmlDevice_t device,
                                 struct holders *holders) {
    nvmlProcessInfo_t processes[MAX_HOLDERS];
    unsigned count = MAX_HOLDERS;
    const nvmlReturn_t error = nvml->DeviceGetComputeRunningProcesses_v3(device, &count, processes);
    for (unsigned i = 0; !error && i < count && i < MAX_HOLDERS; i++)
        holders->pids[holders->count++] = (int32_t)processes[i].pid;
    return error;
}

static void judge_use(const struct nvml *nvml, nvmlDevice_t device,
                      const struct inspect_request *request, struct gpu_inspection *gpu) {
    struct holders holders = {.count = 0};
    const nvmlReturn_t error = list_holders(nvml, device, &holders);
    if (error == NVML_ERROR_INSUFFICIENT_SIZE)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by over %d processes", MAX_HOLDERS);
    if (holders_judge(&holders, request, gpu))
        return;

    // Every context takes memory, also one whose process a container hides from us.
    const double used = gpu->telemetry.readings.memory_used_bytes;
    if (used > IDLE_MEMORY_BYTES)
        holders_blame_memory(used, gpu);
    else if (isnan(used) && (error || !in_host_pid_namespace()))
        holders_assume_unseen(gpu);
}

void nvidia_judge_access(const struct nvml *nvml, nvmlDevice_t device,
                         const struct inspect_request *request, struct gpu_inspection *gpu) {
    judge_modes(nvml, device, gpu);
    judge_mps(nvml, device, gpu);
    require_uvm(gpu);
    judge_use(nvml, device, request, gpu);
}
