// Checks launches with no argument, and with several of mixed sizes. All other kernels take one
// struct.

#include "kernels/launch.h"
#include "probes/harness/evidence.h"
#include "probes/launch.h"

DECLARE_KERNEL(no_argument);
DECLARE_KERNEL(several_arguments);

// In an order that leaves padding before most of them.
static const struct {
    const char *type;
    size_t bytes;
} values[ARGUMENT_VALUES] = {
    {"uint8", 1},         {"double", 8}, {"uint16", 2}, {"float", 4},
    {"3-byte struct", 3}, {"uint32", 4}, {"uint64", 8},
};

static void choose_arguments(uint64_t seed, uint64_t expected[ARGUMENT_RESULTS]) {
    expected[0] = 1 + draw(seed, 2, 0) % MAX_BLOCK_THREADS;
    for (uint32_t i = 0; i < ARGUMENT_VALUES; i++) {
        const uint64_t bits = draw(seed, 3, i) >> (64 - 8 * values[i].bytes);
        // Clear the exponent's top bit, so that no float is a NaN, whose bits a move may change.
        expected[1 + i] = bits & ~((uint64_t)1 << (8 * values[i].bytes - 2));
    }
}

static bool launch_one_block(struct device *device, const void *kernel, uint32_t threads,
                             void **arguments) {
    return device_check(
        device, hipLaunchKernel(kernel, along_x(1), along_x(threads), arguments, 0, device->stream),
        "launching a kernel");
}

// Every host of a GPU is little-endian, so a word's address is also that of its low bytes.
static bool launch_both(struct device *device, uint64_t expected[ARGUMENT_RESULTS], size_t bytes) {
    void *arguments[1 + ARGUMENT_VALUES] = {&device->workspace};
    for (size_t i = 1; i < ARRAY_SIZE(arguments); i++)
        arguments[i] = &expected[i];
    double seconds = 0;
    return device_reserve(device, bytes, bytes) && device_load(device, no_argument_kernel(), 0) &&
           device_load(device, several_arguments_kernel(), 0) &&
           device_fill(device, device->workspace, POISON_BYTE, bytes) &&
           device_start_clock(device) &&
           launch_one_block(device, no_argument_kernel(), (uint32_t)expected[0], NULL) &&
           launch_one_block(device, several_arguments_kernel(), 1, arguments) &&
           device_stop_clock_and_stage(device, &seconds, device->workspace, bytes);
}

void run_argument_launches(struct probe_run *run) {
    uint64_t expected[ARGUMENT_RESULTS];
    choose_arguments((uint64_t)run->request->seed, expected);
    if (!launch_both(run->device, expected, sizeof expected))
        return;

    // Compare from the end: result 0 depends on both kernels, so blame the first kernel only if the
    // rest are right.
    const uint64_t *actual = run->device->staging;
    struct evidence *evidence = &run->report.evidence;
    for (size_t i = ARGUMENT_RESULTS; i-- > 0;) {
        run->report.cases++;
        run->report.results_checked++;
        if (actual[i] == expected[i])
            continue;
        if (i == 0)
            TEXT_SET(evidence->case_name, "block size of a kernel with no argument");
        else
            TEXT_FORMAT(evidence->case_name, "%s among several arguments", values[i - 1].type);
        evidence_set_values(evidence, expected[i], actual[i]);
        probe_run_fail(run);
        return;
    }
}
