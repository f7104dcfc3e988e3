// The simulated node of GPUVET_SIM_NODE. Its file is read again on each entry, so that a fault can
// appear while a job runs. The simulator has one set of state, so threads take turns.
#include "platforms/guest.h"

#include <pthread.h>

#include "platforms/sim/hardware.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static bool hung[MAX_GPUS];

int platform_current_device(void) {
    return 0;
}

static bool open_node(int device, char message[MESSAGE_SIZE]) {
    static struct sim_node node;
    if (sim_node_load(getenv("GPUVET_SIM_NODE") ?: "", &node, message) < 0)
        return false;
    if (*node.driver_error) {
        text_format(message, MESSAGE_SIZE, "%s", node.driver_error);
        return false;
    }
    if (device >= node.gpu_count || node.gpus[device].absent) {
        text_format(message, MESSAGE_SIZE, "the simulated node has no GPU at position %d", device);
        return false;
    }
    const uint64_t seed = hardware_random();
    hardware.gpu_count = 0;
    for (int32_t i = 0; i < node.gpu_count; i++)
        hardware_open(&node.gpus[i], seed);
    hardware_select_gpu(device);
    // A kernel that hangs ends when its fault is taken out of the file.
    hardware.hung = hung[device] && hardware.gpu.fault.kind == FAULT_HANG;
    return true;
}

bool platform_enter(int device, struct thread_state *saved, char message[MESSAGE_SIZE]) {
    saved->device = device;
    pthread_mutex_lock(&turn);
    const bool opened = open_node(device, message);
    if (!opened)
        pthread_mutex_unlock(&turn);
    return opened;
}

void platform_leave(const struct thread_state *saved) {
    hung[saved->device] = hardware.hung;
    pthread_mutex_unlock(&turn);
}

int platform_swap_capture_mode(int mode) {
    return mode;
}

bool platform_identify(int device, struct guest_gpu *gpu, char message[MESSAGE_SIZE]) {
    const struct sim_gpu *simulated = &hardware.gpus[device];
    gpu->identity.platform = PLATFORM_SIM;
    TEXT_SET(gpu->identity.id, simulated->id);
    TEXT_SET(gpu->identity.uuid, hardware.gpus[simulated->card].uuid);
    TEXT_SET(gpu->identity.model, simulated->model);
    TEXT_SET(gpu->identity.arch, "sim");
    *message = '\0';
    return true;
}

bool platform_is_capturing(hipStream_t stream) {
    (void)stream;
    return false;
}

const char *platform_runtime_file(void) {
    return "";
}
