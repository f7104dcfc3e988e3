#include "probes/harness/evidence.h"

#include "probes/harness/expect.h"
#include "probes/harness/memory_recheck.h"

enum { RERUN_TRIES = 3 };

struct traced_rerun {
    struct device *device;
    const struct launch *first;
    const struct mismatch *mismatch;
    struct expected_trace expected;
    struct batch batch;
    uint64_t *on_device, *on_host; // a trace for each block
    size_t bytes;
};

void evidence_name_no_unit(struct evidence *evidence) {
    evidence->unit = evidence->lane = UNKNOWN;
    evidence->place[0] = '\0';
}

static int32_t unit_of(const struct traced_rerun *rerun, const struct launch *launch,
                       uint32_t block) {
    return warp_unit(launch->platform,
                     launch_warps(launch, block) +
                         rerun->mismatch->thread / rerun->device->traits.warp_size);
}

// Sets the unit in `evidence`. In a cluster, either block may be at fault, so both are named.
static void name_unit(const struct traced_rerun *rerun, const struct launch *launch, uint32_t block,
                      struct evidence *evidence) {
    evidence->unit = unit_of(rerun, launch, block);
    evidence->place[0] = '\0';
    if (evidence->unit != UNKNOWN)
        platform_unit_place(launch->platform, evidence->unit, evidence->place,
                            sizeof evidence->place);
    const int32_t partner = launch->planned->test.paired ? launch_unit(launch, block ^ 1) : UNKNOWN;
    if (evidence->unit == UNKNOWN || partner == UNKNOWN)
        return;
    char one[sizeof evidence->place], other[sizeof evidence->place];
    TEXT_SET(one, evidence->place);
    platform_unit_place(launch->platform, partner, other, sizeof other);
    TEXT_FORMAT(evidence->place, "%s or %s", one, other);
}

static void run_reference(struct traced_rerun *rerun) {
    expect_trace(rerun->first->planned, &rerun->device->traits, rerun->first->grid,
                 rerun->mismatch->block, &rerun->expected);
}

static const uint64_t *traced_in(const struct traced_rerun *rerun, uint32_t block) {
    return rerun->on_host + (size_t)block * rerun->expected.length;
}

// The correct values to compare the trace with: the host's or, for a test checked by vote, those of
// a block in the majority. NULL if there is no such block.
static const uint64_t *right_values(const struct traced_rerun *rerun) {
    const struct launch *again = &rerun->batch.launches[0];
    if (again->planned->test.method == CHECK_ON_HOST)
        return rerun->expected.values;
    for (uint32_t block = 0; block < again->args.blocks; block++)
        if (launch_block_gave(again, block, again->planned->digests))
            return traced_in(rerun, block);
    return NULL;
}

static bool find_wrong_value_in_block(struct traced_rerun *rerun, uint32_t block,
                                      struct evidence *evidence) {
    const uint64_t *actual = traced_in(rerun, block), *right = right_values(rerun);
    uint32_t step = 0;
    while (right && step < rerun->expected.length && actual[step] == right[step])
        step++;
    if (!right || step == rerun->expected.length)
        return false;

    evidence_set_values(evidence, right[step], actual[step]);
    rerun->expected.wanted = step;
    run_reference(rerun);
    TEXT_SET(evidence->case_name, rerun->expected.name);
    name_unit(rerun, &rerun->batch.launches[0], block, evidence);
    return true;
}

// Searches the rerun's traces for a wrong value. A faulty unit corrupts whichever block runs on it,
// so look there first. Faulty memory corrupts the same block number again.
static bool find_wrong_value(struct traced_rerun *rerun, struct evidence *evidence) {
    const struct launch *again = &rerun->batch.launches[0];
    const struct kernel_test *test = &again->planned->test;
    if (test->scope != DIFFERENT_IN_EACH_BLOCK && !test->blames_no_unit)
        for (uint32_t block = 0; block < again->args.blocks; block++)
            if (unit_of(rerun, again, block) == evidence->unit &&
                find_wrong_value_in_block(rerun, block, evidence))
                return true;
    return find_wrong_value_in_block(rerun, rerun->mismatch->block, evidence);
}

static bool launch_traced(struct traced_rerun *rerun) {
    rerun->batch.launches[0].args.trace = (struct trace){.values = rerun->on_device,
                                                         .blocks = rerun->first->args.blocks,
                                                         .thread = rerun->mismatch->thread,
                                                         .threads = 1,
                                                         .length = rerun->expected.length};
    return batch_run(&rerun->batch) &&
           device_read(rerun->device, rerun->on_host, rerun->on_device, rerun->bytes);
}

static void rerun_with_trace(struct traced_rerun *rerun, uint32_t attempt,
                             struct evidence *evidence) {
    run_reference(rerun);
    rerun->bytes = (size_t)rerun->first->args.blocks * rerun->expected.length * sizeof(uint64_t);
    // Allocate the traces separately: growing the workspace could move it off the faulty memory.
    if (rerun->bytes > 0 && batch_add(&rerun->batch, rerun->first->planned, attempt))
        rerun->on_device = device_allocate_extra(
            rerun->device, rerun->bytes,
            rerun->batch.bytes + launch_scratch_bytes(&rerun->batch.launches[0]));
    if (rerun->on_device) {
        rerun->on_host = must_allocate(rerun->bytes, 1);
        for (int tries = 0; tries < RERUN_TRIES; tries++)
            if (!launch_traced(rerun) || find_wrong_value(rerun, evidence))
                break;
        device_free_extra(rerun->device, rerun->on_device, rerun->bytes);
    }
    free(rerun->on_host);
    free(rerun->expected.values);
}

void evidence_gather(struct device *device, const struct launch *launch, uint32_t attempt,
                     const struct mismatch *mismatch, struct evidence *evidence) {
    struct traced_rerun rerun = {
        .device = device,
        .first = launch,
        .mismatch = mismatch,
        .expected = {.thread = mismatch->thread, .wanted = UINT32_MAX},
        .batch = {.device = device},
    };
    record_init(&evidence_record, evidence);
    evidence_set_values(evidence, mismatch->expected, mismatch->actual);
    if (mismatch->actual == POISON_WORD) {
        TEXT_FORMAT(evidence->case_name, "no result from thread %u of block %u", mismatch->thread,
                    mismatch->block);
    } else if (!memory_recheck(device, launch, mismatch, evidence)) {
        TEXT_FORMAT(evidence->case_name, "digest of block %u", mismatch->block);
        name_unit(&rerun, launch, mismatch->block, evidence);
        evidence->lane = (int32_t)(mismatch->thread % device->traits.warp_size);
        rerun_with_trace(&rerun, attempt, evidence);
    }
    if (launch->planned->test.blames_no_unit)
        evidence_name_no_unit(evidence);
}
