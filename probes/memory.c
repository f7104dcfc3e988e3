// Checks that device memory holds an address-dependent pattern and its inverse, and measures its
// bandwidth.

#include "probes/probe.h"

DECLARE_KERNEL(memory_write);
DECLARE_KERNEL(memory_read);

enum { THREADS = 256, BLOCKS_PER_UNIT = 4, WORDS_IN_FLIGHT = 8 };

#define MIB(count) ((size_t)(count) << 20)

// The byte offset of a thread's `word`th word from the start of the memory under test.
static size_t offset_of(const struct expectation *expected, uint32_t words, uint32_t thread,
                        uint32_t word) {
    const size_t row = (size_t)expected->block_index * words / 2 + word / 2;
    return ((row * THREADS + thread) * 2 + word % 2) * sizeof(uint64_t);
}

// `variant` is each thread's count of words, which is even, plus 1 for the inverse pattern.
static void reference(struct expectation *expected) {
    const bool inverse = expected->variant % 2;
    const uint32_t words = expected->variant - inverse;
    const char *name = inverse ? "inverse pattern" : "pattern";
    EXPECT_CASE(expected, "%s", name);
    for (uint32_t thread = 0; thread < expected->threads; thread++) {
        const uint64_t first = draw(expected->seed, 0, thread);
        const uint64_t stride = draw(expected->seed, 1, thread) | 1;
        for (uint32_t i = 0; i < words; i++) {
            if (expect_is_tracing(expected, thread))
                expect_name_case(expected->trace, "%s, offset %zu", name,
                                 offset_of(expected, words, thread, i));
            expect(expected, thread, (first + i * stride) ^ (inverse ? UINT64_MAX : 0));
        }
    }
}

// A full round has the GPU to itself, so it leaves free only enough for the results and a traced
// rerun.
static size_t bytes_to_test(const struct probe_run *run, size_t available) {
    const struct probe_request *request = run->request;
    if (run->device->in_job) // all that the job has lent
        return available - DEVICE_LEAST_MEMORY;
    const bool full = request->level == LEVEL_FULL && !request->beside_job;
    const size_t wanted = full ? MIB(4096) : request->beside_job ? MIB(64) : MIB(256);
    const size_t most = full ? available / 8 * 7 : available / 2;
    return wanted < most ? wanted : most;
}

// A test that covers as much of `bytes` as blocks of equal size can.
static struct kernel_test plan_pattern_test(size_t bytes, uint32_t units) {
    const size_t grain = sizeof(uint64_t[THREADS][WORDS_IN_FLIGHT]);
    const size_t grains = bytes / grain / BLOCKS_PER_UNIT / units;
    const size_t per_block = (grains > 0 ? grains : 1) * grain;
    const uint32_t blocks = (uint32_t)(bytes / per_block);
    return (struct kernel_test){
        .setup_kernel = memory_write_kernel,
        .kernel = memory_read_kernel,
        .reference = reference,
        .block = along_x(THREADS),
        .grid = along_x(blocks < BLOCKS_PER_UNIT * units ? blocks : BLOCKS_PER_UNIT * units),
        .variant = (uint32_t)(per_block / sizeof(uint64_t[THREADS])),
        .scratch_bytes_per_block = per_block,
        .reach = REACH_WITH_THIS_GRID,
        .blames_no_unit = true,
    };
}

static void run_memory(struct probe_run *run) {
    size_t available = 0;
    if (!device_available(run->device, &available))
        return;
    if (available < MIB(4)) {
        device_fail(run->device, ENDING_OUT_OF_MEMORY, "only %zu bytes are free", available);
        return;
    }

    struct kernel_test test =
        plan_pattern_test(bytes_to_test(run, available), run->device->traits.units);
    const double moved = 2.0 * (double)test.scratch_bytes_per_block * test.grid.x;
    // A separate plan for each pass gives the pattern and its inverse the same seed, but their own
    // timings.
    for (int pass = 0; pass < 2; pass++, test.variant++) {
        CLEANUP(plan_clear) struct plan plan = plan_for(run->request, run->device);
        plan_add(&plan, test);
        if (!probe_run_plan(run, &plan))
            return;
        probe_run_measure(run, "memory", RATE_BYTES, moved, run->first_seconds);
    }
}

const struct probe memory_probe = {.run = run_memory};
