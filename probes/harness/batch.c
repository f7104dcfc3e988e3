#include "probes/harness/batch.h"

enum {
    // Keeps each wait for the GPU short, whatever the level.
    BATCH_THREADS_PER_UNIT = 2048,
    MOST_DOUBLINGS = 3,
    LINGER_CYCLES = 10000,
    ALIGNMENT = 256,
};

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

size_t launch_scratch_bytes(const struct launch *launch) {
    const struct trial *trial = &launch->planned->trial;
    return trial->scratch_bytes + trial->scratch_bytes_per_block * volume(launch->grid);
}

static size_t input_bytes(const struct launch *launch) {
    return launch->planned->input_words * sizeof(uint64_t);
}

static size_t digest_count(const struct launch *launch) {
    return (size_t)volume(launch->grid) * volume(launch->planned->trial.block);
}

static size_t digest_bytes(const struct launch *launch) {
    return aligned(digest_count(launch) * sizeof(uint64_t));
}

static size_t result_bytes(const struct launch *launch) {
    const size_t warps = (size_t)volume(launch->grid) * launch->warps_per_block;
    return digest_bytes(launch) + aligned(warps * sizeof(struct warp_record));
}

// Half of what the runtime says can be resident: it has said too much on healthy MI300s, and a
// block that is not resident hangs the grid's barrier.
static bool fit_cooperative(struct device *device, const struct trial *trial, dim3 *grid) {
    int per_unit = 0;
    const hipError_t error = hipOccupancyMaxActiveBlocksPerMultiprocessor(
        &per_unit, trial->kernel(), (int)volume(trial->block), trial->shared_bytes);
    const uint32_t most = device->traits.units * (per_unit > 2 ? (uint32_t)per_unit / 2 : 1);
    if (grid->x > most)
        grid->x = most;
    return device_check(device, error, "asking for a kernel's occupancy");
}

bool batch_add(struct batch *batch, struct planned_trial *planned, uint32_t attempt) {
    struct device *device = batch->device;
    const struct trial *trial = &planned->trial;
    dim3 grid = trial->grid;
    if (trial->reach == REACH_EVERY_UNIT)
        grid.x <<= attempt < MOST_DOUBLINGS ? attempt : MOST_DOUBLINGS;
    if (!device_load(device, trial->kernel(), trial->shared_bytes) ||
        (trial->prelude && !device_load(device, trial->prelude(), trial->shared_bytes)) ||
        (trial->cooperative && !fit_cooperative(device, trial, &grid)))
        return false;

    const uint32_t width = device->traits.warp_size;
    const uint64_t threads = batch->threads + (uint64_t)volume(grid) * volume(trial->block);
    if (batch->count == BATCH_LAUNCHES ||
        (batch->count > 0 && threads > (uint64_t)BATCH_THREADS_PER_UNIT * device->traits.units))
        return false;
    batch->threads = threads;
    batch->launches[batch->count++] = (struct launch){
        .planned = planned,
        .grid = grid,
        .warps_per_block = (volume(trial->block) + width - 1) / width,
        .args = {.seed = planned->seed,
                 .variant = trial->variant,
                 .blocks = volume(grid),
                 .linger = attempt * LINGER_CYCLES},
    };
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
    if (!device_reserve(batch->device, scratch + inputs + results, results))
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
        input += aligned(input_bytes(l));
        result += result_bytes(l);
        on_host += result_bytes(l);
    }
    *results_size = results;
    return true;
}

static bool send_inputs(struct batch *batch) {
    for (const struct launch *l = batch->launches; l < batch->launches + batch->count; l++)
        if (input_bytes(l) &&
            !device_check(batch->device,
                          hipMemcpyAsync((void *)l->args.inputs, l->planned->inputs, input_bytes(l),
                                         hipMemcpyHostToDevice, NULL),
                          "copying to the GPU"))
            return false;
    return true;
}

static bool start_kernel(struct device *device, struct launch *launch, const void *kernel) {
    const struct trial *trial = &launch->planned->trial;
    void *arguments[] = {&launch->args};
    const hipError_t error = trial->cooperative
                                 ? hipLaunchCooperativeKernel(kernel, launch->grid, trial->block,
                                                              arguments, trial->shared_bytes, NULL)
                                 : hipLaunchKernel(kernel, launch->grid, trial->block, arguments,
                                                   trial->shared_bytes, NULL);
    return device_check(device, error, "launching a kernel");
}

static bool start_launches(struct batch *batch) {
    struct device *device = batch->device;
    for (struct launch *l = batch->launches; l < batch->launches + batch->count; l++) {
        const struct trial *trial = &l->planned->trial;
        if ((trial->poison_scratch &&
             !device_fill(device, l->args.scratch, POISON_BYTE, launch_scratch_bytes(l))) ||
            (trial->prelude && !start_kernel(device, l, trial->prelude())) ||
            !start_kernel(device, l, trial->kernel()))
            return false;
    }
    return true;
}

static bool corrupt_a_digest(struct batch *batch) {
    for (const struct launch *l = batch->launches; l < batch->launches + batch->count; l++)
        if (l->planned->trial.reference)
            return device_corrupt(batch->device, l->args.digests, digest_count(l),
                                  draw(l->args.seed, batch->device->probe, 0));
    return true;
}

bool batch_run(struct batch *batch, bool corrupt) {
    struct device *device = batch->device;
    size_t results_size = 0;
    if (!lay_out(batch, &results_size))
        return false;

    void *results = batch->launches[0].args.digests;
    return device_fill(device, results, POISON_BYTE, results_size) && send_inputs(batch) &&
           device_start_clock(device) && start_launches(batch) &&
           device_stop_clock(device, &batch->seconds) && (!corrupt || corrupt_a_digest(batch)) &&
           device_read(device, device->staging, results, results_size);
}
