#include "worker/gpu.h"

#include <unistd.h>

#include "probes/harness/plan.h"

static void send_step(const struct device *device, bool waiting) {
    message_send(MESSAGE_STEP, &(struct step_message){.probe = device->probe,
                                                      .waiting = waiting,
                                                      .unvalidated = device->unvalidated});
}

bool worker_find_gpu(struct device *device, const struct probe_request *request) {
    device->on_step = send_step;
    if (!platform_select(request, &device->failure)) {
        device->failed = true;
        return false;
    }
    int count = 0;
    char address[GPU_NAME_SIZE] = "";
    if (!device_check(device, hipGetDeviceCount(&count), "starting the runtime") ||
        !device_check(device, hipDeviceGetPCIBusId(address, sizeof address, 0), "finding the GPU"))
        return false;
    if (count != (request->peer_count ?: 1) || !platform_confirm(&request->gpu, address))
        return device_fail(
            device, ENDING_MISSING, "asked for %s %s, the runtime shows %d GPUs, the first at %s",
            request->gpu.id, request->peer_count > 1 ? "and its peers" : "alone", count, address);
    return device_read_traits(device, &request->gpu);
}

void worker_describe_gpu(const struct device *device) {
    struct device_message message = {.warp_size = (int32_t)device->traits.warp_size,
                                     .units = (int32_t)device->traits.units};
    TEXT_SET(message.runtime, device->traits.platform.runtime);
    message_send(MESSAGE_DEVICE, &message);
}

struct end_message worker_ending(const struct device *device) {
    return device->failed ? device->failure : (struct end_message){.ending = ENDING_DONE};
}

void host_out_of_memory(void) {
    message_send(MESSAGE_END, &(struct end_message){.ending = ENDING_OUT_OF_MEMORY,
                                                    .message = "the host is out of memory"});
    _exit(EXIT_SUCCESS);
}
