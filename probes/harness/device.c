#include "probes/harness/device.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { MEMORY_GRAIN = 1 << 20, READ_BUFFER_BYTES = 256 << 10, EXTRA_ALIGNMENT = 256 };

// Room for the results of a launch with the largest grid: 8 blocks of 256 threads for each unit.
enum { STAGING_BYTES_PER_UNIT = 20 << 10 };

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

// The runtime refuses work when it is launched. An error that comes later is one of the GPU,
// whatever its code: from ROCm 7 on, a dead queue gives codes that otherwise mean a bad call.
static bool check_wait(struct device *device, hipError_t error, const char *doing) {
    if (device->failed || device_check(device, error, doing))
        return !device->failed;
    if (device->failure.ending != ENDING_MISSING)
        device->failure.ending = ENDING_DRIVER_ERROR;
    return false;
}

static uint32_t read_attribute(struct device *device, hipDeviceAttribute_t which) {
    int value = 0;
    device_check(device, hipDeviceGetAttribute(&value, which, device->ordinal),
                 "reading the GPU's properties");
    return (uint32_t)value;
}

bool device_read_traits(struct device *device, const struct gpu_identity *gpu) {
    struct device_traits *traits = &device->traits;
    traits->warp_size = read_attribute(device, hipDeviceAttributeWarpSize);
    traits->units = read_attribute(device, hipDeviceAttributeMultiprocessorCount);
    traits->max_threads = read_attribute(device, hipDeviceAttributeMaxThreadsPerBlock);
    traits->max_block.x = read_attribute(device, hipDeviceAttributeMaxBlockDimX);
    traits->max_block.y = read_attribute(device, hipDeviceAttributeMaxBlockDimY);
    traits->max_block.z = read_attribute(device, hipDeviceAttributeMaxBlockDimZ);
    traits->cooperative = read_attribute(device, hipDeviceAttributeCooperativeLaunch) != 0;
    if (!device_check(device, platform_query(device->ordinal, gpu, &traits->platform),
                      "reading the GPU's properties"))
        return false;

    if ((traits->warp_size != 32 && traits->warp_size != 64) || traits->units < 1 ||
        traits->units > MAX_UNITS || traits->max_threads < 1024)
        return device_fail(device, ENDING_UNSUPPORTED,
                           "the probes do not fit %u units with warps of %u and blocks of %u",
                           traits->units, traits->warp_size, traits->max_threads);
    return true;
}

static bool make_event(struct device *device, hipEvent_t *event) {
    return device_check(device, hipEventCreate(event), "opening the GPU");
}

bool device_open(struct device *device) {
    return device_check(device, hipSetDevice(device->ordinal), "opening the GPU") &&
           make_event(device, &device->started) && make_event(device, &device->stopped) &&
           make_event(device, &device->copied);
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

bool device_open_in_job(struct device *device) {
    const size_t staging = (size_t)device->traits.units * STAGING_BYTES_PER_UNIT + MEMORY_GRAIN;
    device->in_job = true;
    return device_open(device) && grow_staging(device, staging) &&
           device_check(device, hipHostMalloc(&device->read_buffer, READ_BUFFER_BYTES, 0),
                        "pinning the host's memory");
}

void device_close_in_job(struct device *device) {
    const hipEvent_t events[] = {device->started, device->stopped, device->copied};
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        if (events[i])
            (void)hipEventDestroy(events[i]);
    if (device->staging)
        (void)hipHostFree(device->staging);
    if (device->read_buffer)
        (void)hipHostFree(device->read_buffer);
}

bool device_reserve(struct device *device, size_t workspace_bytes, size_t staging_bytes) {
    if (device->in_job &&
        (workspace_bytes > device->workspace_bytes || staging_bytes > device->staging_bytes))
        return device_fail(device, ENDING_OUT_OF_MEMORY,
                           "a launch needs %zu bytes of the buffer, and %zu on the host",
                           workspace_bytes, staging_bytes);
    return !device->failed &&
           (workspace_bytes <= device->workspace_bytes ||
            grow_workspace(device, workspace_bytes)) &&
           (staging_bytes <= device->staging_bytes || grow_staging(device, staging_bytes));
}

static size_t round_up_extra(size_t bytes) {
    return (bytes + EXTRA_ALIGNMENT - 1) / EXTRA_ALIGNMENT * EXTRA_ALIGNMENT;
}

void *device_allocate_extra(struct device *device, size_t bytes, size_t keep) {
    void *memory = NULL;
    if (!device->in_job)
        return hipMalloc(&memory, bytes) == hipSuccess ? memory : NULL;
    if (round_up_extra(bytes) + round_up_extra(keep) > device->workspace_bytes)
        return NULL;
    device->workspace_bytes -= round_up_extra(bytes);
    return (char *)device->workspace + device->workspace_bytes;
}

void device_free_extra(struct device *device, void *memory, size_t bytes) {
    if (device->in_job)
        device->workspace_bytes += round_up_extra(bytes);
    else
        device_check(device, hipFree(memory), "freeing memory");
}

bool device_available(struct device *device, size_t *bytes) {
    size_t free_bytes = 0, total = 0;
    const hipError_t error = device->in_job ? hipSuccess : hipMemGetInfo(&free_bytes, &total);
    *bytes = free_bytes + device->workspace_bytes;
    return device_check(device, error, "asking for free memory");
}

bool device_load(struct device *device, const void *kernel, uint32_t shared_bytes) {
    struct hipFuncAttributes attributes;
    return device_check(device, hipFuncGetAttributes(&attributes, kernel), "loading a kernel") &&
           device_check(device, platform_allow_shared(kernel, shared_bytes), "loading a kernel");
}

void device_note_step(const struct device *device, bool waiting) {
    if (device->on_step)
        device->on_step(device, waiting);
}

static bool record(struct device *device, hipEvent_t event, const char *doing) {
    return device_check(device, hipEventRecord(event, device->stream), doing);
}

bool device_start_clock(struct device *device) {
    return record(device, device->started, "recording an event");
}

// Waits for `event`, or without one for the whole stream. It spins for `spin` seconds, and then
// sleeps between polls to free the core. After `limit` seconds it fails the device.
static bool poll(struct device *device, hipEvent_t event, double spin, double limit,
                 const char *doing) {
    const struct timespec nap = {.tv_nsec = device->in_job ? 50000 : 250000};
    const double began = host_seconds();
    double waited = 0;
    hipError_t error;
    // The clock is read first, so that a process that was suspended asks again before it gives up.
    for (;;) {
        waited = host_seconds() - began;
        error = event ? hipEventQuery(event) : hipStreamQuery(device->stream);
        if (error != hipErrorNotReady || waited > limit)
            break;
        if (waited > spin)
            nanosleep(&nap, NULL);
    }
    device->wait_left -= waited;
    if (error == hipErrorNotReady)
        return device_fail(device, ENDING_HUNG, "timed out after %.0f ms %s", waited * 1e3, doing);
    return check_wait(device, error, doing);
}

bool device_wait_for_stream(struct device *device) {
    return poll(device, NULL, 0, device->wait_left, "waiting for the job's own work");
}

// Most waits are shorter than a sleep. A job loses every moment that a wait overshoots, so there it
// spins through the longest batch too.
static bool poll_event(struct device *device, hipEvent_t event, const char *doing) {
    return device->in_job
               ? poll(device, event, 10e-3, fmin(device->wait_left, device->longest_wait), doing)
               : poll(device, event, 2e-3, INFINITY, doing);
}

// Polls the clock's events too: HIP 5 gives no elapsed time until each has been queried as
// complete.
static bool wait_for_events(struct device *device, hipEvent_t last) {
    const char *const doing = "running a kernel";
    device_note_step(device, true);
    const bool ended = poll_event(device, last, doing) &&
                       poll_event(device, device->stopped, doing) &&
                       poll_event(device, device->started, doing);
    device_note_step(device, false);
    return ended;
}

static bool time_events(struct device *device, hipEvent_t first, hipEvent_t last, double *seconds) {
    float milliseconds = 0;
    const hipError_t error = hipEventElapsedTime(&milliseconds, first, last);
    *seconds = milliseconds > 0 ? (double)milliseconds * 1e-3 : NAN;
    return check_wait(device, error, "reading an event");
}

static bool queue_read(struct device *device, void *pinned, const void *from, size_t bytes) {
    const hipError_t error =
        hipMemcpyAsync(pinned, from, bytes, hipMemcpyDeviceToHost, device->stream);
    return device_check(device, error, "copying from the GPU") &&
           record(device, device->copied, "copying from the GPU");
}

bool device_stop_clock_and_stage(struct device *device, double *seconds, const void *from,
                                 size_t bytes) {
    if (!check_wait(device, hipEventRecord(device->stopped, device->stream), "running a kernel") ||
        (bytes > 0 && !queue_read(device, device->staging, from, bytes)) ||
        !wait_for_events(device, bytes > 0 ? device->copied : device->stopped) ||
        !time_events(device, device->started, device->stopped, seconds))
        return false;
    device->gpu_seconds += fmax(*seconds, 0);
    return true;
}

bool device_stop_clock(struct device *device, double *seconds) {
    return device_stop_clock_and_stage(device, seconds, NULL, 0);
}

bool device_mark(struct device *device, size_t mark) {
    hipEvent_t *event = &device->marks[mark];
    return (*event || device_check(device, hipEventCreate(event), "making an event")) &&
           record(device, *event, "recording an event");
}

bool device_time_marks(struct device *device, size_t first, size_t last, double *seconds) {
    return poll_event(device, device->marks[first], "reading an event") &&
           poll_event(device, device->marks[last], "reading an event") &&
           time_events(device, device->marks[first], device->marks[last], seconds);
}

bool device_fill(struct device *device, void *memory, uint8_t byte, size_t bytes) {
    return !device->failed &&
           device_check(device, hipMemsetAsync(memory, byte, bytes, device->stream),
                        "filling memory");
}

// A copy to memory that is not pinned would block, with no limit.
static bool read_through_buffer(struct device *device, char *to, const char *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += READ_BUFFER_BYTES) {
        const size_t piece = bytes - at < READ_BUFFER_BYTES ? bytes - at : READ_BUFFER_BYTES;
        if (device->failed || !queue_read(device, device->read_buffer, from + at, piece) ||
            !poll_event(device, device->copied, "copying from the GPU"))
            return false;
        memcpy(to + at, device->read_buffer, piece);
    }
    return true;
}

bool device_read(struct device *device, void *to, const void *from, size_t bytes) {
    if (device->in_job)
        return read_through_buffer(device, to, from, bytes);
    device_note_step(device, true);
    const hipError_t error = hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
    device_note_step(device, false);
    return check_wait(device, error, "copying from the GPU");
}

bool device_corrupt(struct device *device, uint64_t *array, size_t words, uint64_t choice) {
    uint64_t *victim = array + choice / 64 % words, word = 0;
    if (!device_read(device, &word, victim, sizeof word))
        return false;
    word ^= (uint64_t)1 << choice % 64;
    return device_check(device, hipMemcpy(victim, &word, sizeof word, hipMemcpyHostToDevice),
                        "copying to the GPU");
}
