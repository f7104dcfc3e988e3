#include "probes/harness/device.h"

#include <math.h>
#include <time.h>

enum { MEMORY_GRAIN = 1 << 20 };

double host_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool device_fail(struct device *device, enum ending ending, const char *format, ...) {
    if (device->failed)
        return false;
    device->failed = true;
    device->failure.ending = ending;
    TEXT_FORMAT_VARARGS(device->failure.message, sizeof device->failure.message, format);
    return false;
}

bool device_check(struct device *device, hipError_t error, const char *doing) {
    if (error == hipSuccess)
        return !device->failed;
    return device_fail(device, platform_classify(error), "%s failed: %s (%s)", doing,
                       hipGetErrorString(error), hipGetErrorName(error));
}

static uint32_t read_attribute(struct device *device, hipDeviceAttribute_t which) {
    int value = 0;
    device_check(device, hipDeviceGetAttribute(&value, which, 0), "reading the GPU's properties");
    return (uint32_t)value;
}

static bool read_traits(struct device *device) {
    struct device_traits *traits = &device->traits;
    traits->warp_size = read_attribute(device, hipDeviceAttributeWarpSize);
    traits->units = read_attribute(device, hipDeviceAttributeMultiprocessorCount);
    traits->max_threads = read_attribute(device, hipDeviceAttributeMaxThreadsPerBlock);
    traits->max_block.x = read_attribute(device, hipDeviceAttributeMaxBlockDimX);
    traits->max_block.y = read_attribute(device, hipDeviceAttributeMaxBlockDimY);
    traits->max_block.z = read_attribute(device, hipDeviceAttributeMaxBlockDimZ);
    traits->cooperative = read_attribute(device, hipDeviceAttributeCooperativeLaunch) != 0;
    if (!device_check(device, platform_query(&traits->platform), "reading the GPU's properties"))
        return false;

    if ((traits->warp_size != 32 && traits->warp_size != 64) || traits->units < 1 ||
        traits->units > MAX_UNITS || traits->max_threads < 1024)
        return device_fail(device, ENDING_UNSUPPORTED,
                           "the probes do not fit %u units with warps of %u and blocks of %u",
                           traits->units, traits->warp_size, traits->max_threads);
    return true;
}

bool device_find(struct device *device, const struct probe_request *request) {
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
    return read_traits(device);
}

bool device_open(struct device *device) {
    return device_check(device, hipSetDevice(0), "opening the GPU") &&
           device_check(device, hipEventCreate(&device->started), "opening the GPU") &&
           device_check(device, hipEventCreate(&device->stopped), "opening the GPU");
}

void device_send_info(const struct device *device) {
    struct device_message message = {.warp_size = (int32_t)device->traits.warp_size,
                                     .units = (int32_t)device->traits.units};
    TEXT_SET(message.runtime, device->traits.platform.runtime);
    message_send(MESSAGE_DEVICE, &message);
}

struct end_message device_ending(const struct device *device) {
    return device->failed ? device->failure : (struct end_message){.ending = ENDING_DONE};
}

static size_t round_up_allocation(size_t bytes) {
    return bytes < DEVICE_LEAST_MEMORY ? DEVICE_LEAST_MEMORY
                                       : (bytes + MEMORY_GRAIN - 1) / MEMORY_GRAIN * MEMORY_GRAIN;
}

static bool grow_workspace(struct device *device, size_t bytes) {
    if (device->workspace && !device_check(device, hipFree(device->workspace), "freeing memory"))
        return false;
    device->workspace_bytes = round_up_allocation(bytes);
    return device_check(device, hipMalloc(&device->workspace, device->workspace_bytes),
                        "allocating memory");
}

static bool grow_staging(struct device *device, size_t bytes) {
    if (device->staging && !device_check(device, hipHostFree(device->staging), "freeing memory"))
        return false;
    device->staging_bytes = round_up_allocation(bytes);
    return device_check(device, hipHostMalloc(&device->staging, device->staging_bytes, 0),
                        "pinning the host's memory");
}

bool device_reserve(struct device *device, size_t workspace_bytes, size_t staging_bytes) {
    return !device->failed &&
           (workspace_bytes <= device->workspace_bytes ||
            grow_workspace(device, workspace_bytes)) &&
           (staging_bytes <= device->staging_bytes || grow_staging(device, staging_bytes));
}

bool device_available(struct device *device, size_t *bytes) {
    size_t free_bytes = 0, total = 0;
    const hipError_t error = hipMemGetInfo(&free_bytes, &total);
    *bytes = free_bytes + device->workspace_bytes;
    return device_check(device, error, "asking for free memory");
}

bool device_load(struct device *device, const void *kernel, uint32_t shared_bytes) {
    struct hipFuncAttributes attributes;
    return device_check(device, hipFuncGetAttributes(&attributes, kernel), "loading a kernel") &&
           device_check(device, platform_allow_shared(kernel, shared_bytes), "loading a kernel");
}

void device_send_step(const struct device *device, bool waiting) {
    message_send(MESSAGE_STEP, &(struct step_message){.probe = device->probe,
                                                      .waiting = waiting,
                                                      .unvalidated = device->unvalidated});
}

bool device_start_clock(struct device *device) {
    return device_check(device, hipEventRecord(device->started, NULL), "recording an event");
}

// Spins for 2 ms, since most waits are shorter than a sleep. After that it sleeps between polls to
// free the core.
static hipError_t poll_event(hipEvent_t event) {
    const double spin_until = host_seconds() + 2e-3;
    hipError_t error;
    while ((error = hipEventQuery(event)) == hipErrorNotReady)
        if (host_seconds() > spin_until)
            nanosleep(&(struct timespec){.tv_nsec = 250000}, NULL);
    return error;
}

// Polls both events: HIP 5 gives no elapsed time until each has been queried as complete.
static hipError_t wait_for_events(const struct device *device) {
    device_send_step(device, true);
    hipError_t error = poll_event(device->stopped);
    if (error == hipSuccess)
        error = poll_event(device->started);
    device_send_step(device, false);
    return error;
}

static bool time_events(struct device *device, hipEvent_t first, hipEvent_t last, double *seconds) {
    float milliseconds = 0;
    const hipError_t error = hipEventElapsedTime(&milliseconds, first, last);
    *seconds = milliseconds > 0 ? (double)milliseconds * 1e-3 : NAN;
    return device_check(device, error, "reading an event");
}

bool device_stop_clock(struct device *device, double *seconds) {
    if (!device_check(device, hipEventRecord(device->stopped, NULL), "running a kernel") ||
        !device_check(device, wait_for_events(device), "running a kernel") ||
        !time_events(device, device->started, device->stopped, seconds))
        return false;
    device->gpu_seconds += fmax(*seconds, 0);
    return true;
}

bool device_mark(struct device *device, size_t mark) {
    hipEvent_t *event = &device->marks[mark];
    return (*event || device_check(device, hipEventCreate(event), "making an event")) &&
           device_check(device, hipEventRecord(*event, NULL), "recording an event");
}

bool device_time_marks(struct device *device, size_t first, size_t last, double *seconds) {
    return device_check(device, poll_event(device->marks[first]), "reading an event") &&
           device_check(device, poll_event(device->marks[last]), "reading an event") &&
           time_events(device, device->marks[first], device->marks[last], seconds);
}

bool device_fill(struct device *device, void *memory, uint8_t byte, size_t bytes) {
    return device_check(device, hipMemsetAsync(memory, byte, bytes, NULL), "filling memory");
}

bool device_read(struct device *device, void *to, const void *from, size_t bytes) {
    device_send_step(device, true);
    const hipError_t error = hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
    device_send_step(device, false);
    return device_check(device, error, "copying from the GPU");
}

bool device_corrupt(struct device *device, uint64_t *array, size_t words, uint64_t choice) {
    uint64_t *victim = array + choice / 64 % words, word = 0;
    if (!device_read(device, &word, victim, sizeof word))
        return false;
    word ^= (uint64_t)1 << choice % 64;
    return device_check(device, hipMemcpy(victim, &word, sizeof word, hipMemcpyHostToDevice),
                        "copying to the GPU");
}
