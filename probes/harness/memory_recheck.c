#include "probes/harness/memory_recheck.h"

#include <string.h>

static bool was_corrupted_by_copy(struct device *device, const struct launch *launch,
                                  const struct mismatch *mismatch, struct evidence *evidence) {
    const size_t threads = volume(launch->planned->test.block);
    const uint64_t *digest = launch->args.digests + mismatch->block * threads + mismatch->thread;
    uint64_t held = 0;
    if (!device_read(device, &held, digest, sizeof held) || held != mismatch->expected)
        return false;
    TEXT_SET(evidence->case_name, "copy of the results to the host");
    return true;
}

// A single flipped bit in a single digest points to memory: a wrong result would change many bits
// of the digest, and a unit with faulty stores would corrupt many digests.
static bool was_corrupted_in_memory(const struct mismatch *mismatch, struct evidence *evidence) {
    if (!mismatch->is_only_one || __builtin_popcountll(mismatch->expected ^ mismatch->actual) != 1)
        return false;
    TEXT_SET(evidence->case_name, "results in device memory");
    return true;
}

static bool reads_back_wrong(struct device *device, const char *what, const void *on_device,
                             const uint64_t *expected, size_t words, struct evidence *evidence) {
    CLEANUP(freep) uint64_t *held = must_allocate(words, sizeof *held);
    if (!device_read(device, held, on_device, words * sizeof *held))
        return false;
    for (size_t i = 0; i < words; i++)
        if (held[i] != expected[i]) {
            TEXT_FORMAT(evidence->case_name, "%s, read back from device memory, offset %zu", what,
                        i * sizeof *held);
            evidence_set_values(evidence, expected[i], held[i]);
            return true;
        }
    return false;
}

bool memory_recheck_inputs(struct device *device, const struct launch *launch,
                           struct evidence *evidence) {
    const struct planned_test *planned = launch->planned;
    return planned->input_words > 0 &&
           reads_back_wrong(device, "inputs", launch->args.inputs, planned->inputs,
                            planned->input_words, evidence);
}

static bool scratch_corrupts_fill(struct device *device, const struct launch *launch, uint8_t byte,
                                  struct evidence *evidence) {
    // Rounding up to whole words is safe, since the workspace is padded.
    const size_t words = (launch_scratch_bytes(launch) + 7) / 8;
    if (words == 0)
        return false;
    CLEANUP(freep) uint64_t *expected = must_allocate(words, sizeof *expected);
    memset(expected, byte, words * sizeof *expected);
    return device_fill(device, launch->args.scratch, byte, words * sizeof *expected) &&
           reads_back_wrong(device, "scratch", launch->args.scratch, expected, words, evidence);
}

// Skipped for a test that never blames a unit, whose scratch memory may be gigabytes.
static bool had_bad_scratch(struct device *device, const struct launch *launch,
                            struct evidence *evidence) {
    return !launch->planned->test.blames_no_unit &&
           (scratch_corrupts_fill(device, launch, 0x00, evidence) ||
            scratch_corrupts_fill(device, launch, 0xff, evidence));
}

bool memory_recheck(struct device *device, const struct launch *launch,
                    const struct mismatch *mismatch, struct evidence *evidence) {
    return was_corrupted_by_copy(device, launch, mismatch, evidence) ||
           was_corrupted_in_memory(mismatch, evidence) ||
           memory_recheck_inputs(device, launch, evidence) ||
           had_bad_scratch(device, launch, evidence);
}
