#include "probes/harness/batch.h"

enum {
    // Keeps each wait for the GPU short, whatever the level.
    BATCH_THREADS_PER_UNIT = 4096,
    MOST_DOUBLINGS = 3,
    SPOT_CHECKED_BLOCKS = 2,
    START_DELAY_CYCLES = 10000,
    ALIGNMENT = 256,
};

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

size_t launch_scratch_bytes(const struct launch *launch) {
    const struct kernel_test *test = &launch->planned->test;
    return test->scratch_bytes + test->scratch_bytes_per_block * volume(launch->grid);
}

static size_t input_bytes(const struct launch *launch) {
    return launch->planned->input_words * sizeof(uint64_t);
}

static size_t digest_count(const struct launch *launch) {
    return (size_t)volume(launch->grid) * volume(launch->planned->test.block);
}

static size_t digest_bytes(const struct launch *launch) {
    return aligned(digest_count(launch) * sizeof(uint64_t));
}

static size_t warp_bytes(const struct launch *launch) {
    const size_t warps = (size_t)volume(launch->grid) * launch->warps_per_block;
    return aligned(warps * sizeof(struct warp_record));
}

static size_t traced_bytes(const struct launch *launch) {
    const struct trace *trace = &launch->args.trace;
    const size_t values = (size_t)trace->blocks * trace->threads * trace->length;
    return trace->values ? 0 : aligned(values * sizeof(uint64_t));
}

static size_t result_bytes(const struct launch *launch) {
    return digest_bytes(launch) + warp_bytes(launch) + traced_bytes(launch);
}

// How often to double the grid on this attempt, to reach units that earlier launches missed. Tests
// checked by vote have long blocks that spread over the units anyway, so they double at most once.
static uint32_t doublings(const struct kernel_test *test, uint32_t attempt) {
    const uint32_t most = test->method == CHECK_BY_VOTE ? 1 : MOST_DOUBLINGS;
    return test->reach != REACH_EVERY_UNIT ? 0 : attempt < most ? attempt : most;
}

// Limits a cooperative grid to half of the occupancy that the runtime reports. It has reported too
// much on healthy MI300s, and a block that is not resident hangs the grid's barrier.
static bool fit_cooperative(struct device *device, const struct kernel_test *test, dim3 *grid) {
    int per_unit = 0;
    const hipError_t error = hipOccupancyMaxActiveBlocksPerMultiprocessor(
        &per_unit, test->kernel(), (int)volume(test->block), test->shared_bytes);
    const uint32_t most = device->traits.units * (per_unit > 2 ? (uint32_t)per_unit / 2 : 1);
    if (grid->x > most)
        grid->x = most;
    return device_check(device, error, "asking for a kernel's occupancy");
}

bool batch_add(struct batch *batch, struct planned_test *planned, uint32_t attempt) {
    struct device *device = batch->device;
    const struct kernel_test *test = &planned->test;
    dim3 grid = test->grid;
    grid.x <<= doublings(test, attempt);
    if (!device_load(device, test->kernel(), test->shared_bytes) ||
        (test->setup_kernel && !device_load(device, test->setup_kernel(), test->shared_bytes)) ||
        (test->cooperative && !fit_cooperative(device, test, &grid)))
        return false;

    const uint32_t width = device->traits.warp_size;
    struct launch launch = {
        .planned = planned,
        .platform = &device->traits.platform,
        .grid = grid,
        .warps_per_block = (volume(test->block) + width - 1) / width,
        .args = {.seed = planned->seed,
                 .variant = test->variant,
                 .steps = test->steps,
                 .blocks = volume(grid),
                 .start_delay = attempt * START_DELAY_CYCLES,
                 .trace = {.blocks = SPOT_CHECKED_BLOCKS,
                           .threads = width,
                           .length = planned->traced_reports},
                 .injection = planned->injection},
    };
    const uint64_t threads = batch->threads + digest_count(&launch);
    const size_t bytes = batch->bytes + aligned(input_bytes(&launch)) + result_bytes(&launch);
    const bool fits = threads <= (uint64_t)BATCH_THREADS_PER_UNIT * device->traits.units &&
                      bytes + launch_scratch_bytes(&launch) <= DEVICE_LEAST_MEMORY;
    if (batch->count == BATCH_LAUNCHES || (batch->count > 0 && !fits))
        return false;
    batch->threads = threads;
    batch->bytes = bytes;
    batch->launches[batch->count++] = launch;
    if (planned->inject_once)
        planned->injection.flip = 0;
    return true;
}

// The workspace holds scratch, which launches share, then each one's inputs, then their results.
static bool lay_out(struct batch *batch, size_t *results_size) {
    size_t scratch = 0, inputs = 0, results = 0;
    for (const struct launch *l = batch->launches; l < batch->launches + batch->count; l++) {
        if (aligned(launch_scratch_bytes(l)) > scratch)
            scratch = aligned(launch_scratch_bytes(l));
        inputs += aligned(input_bytes(l));
        results += result_bytes(l);
    }
    if (!device_reserve(batch->device, scratch + inputs + results, results + inputs))
        return false;

    char *workspace = batch->device->workspace, *on_host = batch->device->staging;
    char *input = workspace + scratch, *result = input + inputs;
    for (struct launch *l = batch->launches; l < batch->launches + batch->count; l++) {
        l->args.scratch = workspace;
        l->args.inputs = (const uint64_t *)input;
        l->args.digests = (uint64_t *)result;
        l->args.warps = (struct warp_record *)(result + digest_bytes(l));
        l->digests = (const uint64_t *)on_host;
        l->warps = (const struct warp_record *)(on_host + digest_bytes(l));
        const size_t traced_at = digest_bytes(l) + warp_bytes(l), bytes = result_bytes(l);
        l->traced = (const uint64_t *)(on_host + traced_at);
        if (!l->args.trace.values) // a traced rerun has its own buffer
            l->args.trace.values = (uint64_t *)(result + traced_at);
        input += aligned(input_bytes(l));
        result += bytes;
        on_host += bytes;
    }
    *results_size = results;
    return true;
}

// Sends all inputs in one copy, through `pinned`: a copy from any other memory may block.
static bool send_inputs(struct batch *batch, char *pinned) {
    size_t bytes = 0;
    for (const struct launch *l = batch->launches; l < batch->launches + batch->count; l++) {
        if (input_bytes(l))
            memcpy(pinned + bytes, l->planned->inputs, input_bytes(l));
        bytes += aligned(input_bytes(l));
    }
    return bytes == 0 ||
           device_check(batch->device,
                        hipMemcpyAsync((void *)batch->launches[0].args.inputs, pinned, bytes,
                                       hipMemcpyHostToDevice, batch->device->stream),
                        "copying to the GPU");
}

static bool start_kernel(struct device *device, struct launch *launch, const void *kernel) {
    const struct kernel_test *test = &launch->planned->test;
    void *arguments[] = {&launch->args};
    const dim3 grid = launch->grid, block = test->block;
    const uint32_t shared = test->shared_bytes;
    hipError_t error;
    if (test->cooperative)
        error = hipLaunchCooperativeKernel(kernel, grid, block, arguments, shared, device->stream);
    else if (test->paired)
        error = platform_launch_pairs(kernel, grid, block, arguments, shared, device->stream);
    else
        error = hipLaunchKernel(kernel, grid, block, arguments, shared, device->stream);
    return device_check(device, error, "launching a kernel");
}

static bool measures_rate(const struct device *device, const struct launch *launch) {
    return launch->planned->test.rate && !device->in_job;
}

static bool start_launch(struct device *device, struct launch *launch, size_t position) {
    const struct kernel_test *test = &launch->planned->test;
    return (!test->poison_scratch ||
            device_fill(device, launch->args.scratch, POISON_BYTE, launch_scratch_bytes(launch))) &&
           (!measures_rate(device, launch) || device_mark(device, 2 * position)) &&
           (!test->setup_kernel || start_kernel(device, launch, test->setup_kernel())) &&
           start_kernel(device, launch, test->kernel()) &&
           (!measures_rate(device, launch) || device_mark(device, 2 * position + 1));
}

static bool run_launches(struct batch *batch, const void *results, size_t results_size) {
    struct device *device = batch->device;
    bool running = device_start_clock(device);
    for (size_t i = 0; i < batch->count && running; i++)
        running = start_launch(device, &batch->launches[i], i);
    running =
        running && device_stop_clock_and_stage(device, &batch->seconds, results, results_size);
    for (size_t i = 0; i < batch->count && running; i++)
        if (measures_rate(device, &batch->launches[i]))
            running = device_time_marks(device, 2 * i, 2 * i + 1, &batch->launches[i].seconds);
    return running;
}

bool batch_run(struct batch *batch) {
    struct device *device = batch->device;
    size_t results_size = 0;
    if (!lay_out(batch, &results_size))
        return false;

    void *results = batch->launches[0].args.digests;
    return device_fill(device, results, POISON_BYTE, results_size) &&
           send_inputs(batch, (char *)device->staging + results_size) &&
           run_launches(batch, results, results_size);
}
