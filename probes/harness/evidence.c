#include "probes/harness/evidence.h"

#include <inttypes.h>

#include "probes/harness/alibi.h"
#include "probes/harness/expect.h"

enum { LOOKS = 3 };

struct closer_look {
    struct device *device;
    const struct launch *first;
    const struct suspect *suspect;
    struct expected_trace expected;
    struct batch batch;
    uint64_t *on_device, *on_host; // a trace for each block
    size_t bytes;
};

void evidence_set_values(struct evidence *evidence, uint64_t expected, uint64_t actual) {
    TEXT_FORMAT(evidence->expected, "0x%" PRIx64, expected);
    TEXT_FORMAT(evidence->actual, "0x%" PRIx64, actual);
}

static void set_unit(struct evidence *evidence, int32_t unit) {
    evidence->unit = unit;
    evidence->place[0] = '\0';
    if (unit != UNKNOWN)
        platform_unit_place(unit, evidence->place, sizeof evidence->place);
}

static int32_t unit_of(const struct closer_look *look, const struct launch *launch,
                       uint32_t block) {
    const uint32_t warp = look->suspect->thread / look->device->traits.warp_size;
    return warp_unit(&launch->warps[block * launch->warps_per_block + warp]);
}

static void run_reference(struct closer_look *look) {
    expect_trace(look->first->planned, &look->device->traits, look->first->grid,
                 look->suspect->block, &look->expected);
}

static bool examine_block(struct closer_look *look, uint32_t block, struct evidence *evidence) {
    const uint64_t *actual = look->on_host + (size_t)block * look->expected.length;
    uint32_t step = 0;
    while (step < look->expected.length && actual[step] == look->expected.values[step])
        step++;
    if (step == look->expected.length)
        return false;

    look->expected.wanted = step;
    run_reference(look);
    TEXT_SET(evidence->case_name, look->expected.name);
    evidence_set_values(evidence, look->expected.values[step], actual[step]);
    set_unit(evidence, unit_of(look, &look->batch.launches[0], block));
    return true;
}

// A fault of a unit comes back in whichever block lands there, one of memory in the same block.
static bool examine(struct closer_look *look, struct evidence *evidence) {
    const struct launch *again = &look->batch.launches[0];
    const struct trial *trial = &again->planned->trial;
    if (trial->scope != DIFFERENT_IN_EACH_BLOCK && !trial->blames_no_unit)
        for (uint32_t block = 0; block < again->args.blocks; block++)
            if (unit_of(look, again, block) == evidence->unit &&
                examine_block(look, block, evidence))
                return true;
    return examine_block(look, look->suspect->block, evidence);
}

static bool launch_traced(struct closer_look *look) {
    struct kernel_args *args = &look->batch.launches[0].args;
    args->trace = look->on_device;
    args->trace_thread = look->suspect->thread;
    args->trace_length = look->expected.length;
    return batch_run(&look->batch, false) &&
           device_read(look->device, look->on_host, look->on_device, look->bytes);
}

static void look_closer(struct closer_look *look, uint32_t attempt, struct evidence *evidence) {
    run_reference(look);
    look->bytes = (size_t)look->first->args.blocks * look->expected.length * sizeof(uint64_t);
    // Apart from the workspace, which must stay on the same cells.
    void *traces = NULL;
    if (look->bytes > 0 && batch_add(&look->batch, look->first->planned, attempt) &&
        hipMalloc(&traces, look->bytes) == hipSuccess) {
        look->on_device = traces;
        look->on_host = must_allocate(look->bytes, 1);
        for (int turn = 0; turn < LOOKS; turn++)
            if (!launch_traced(look) || examine(look, evidence))
                break;
        device_check(look->device, hipFree(traces), "freeing memory");
    }
    free(look->on_host);
    free(look->expected.values);
}

void evidence_gather(struct device *device, const struct launch *launch, uint32_t attempt,
                     const struct suspect *suspect, struct evidence *evidence) {
    struct closer_look look = {
        .device = device,
        .first = launch,
        .suspect = suspect,
        .expected = {.thread = suspect->thread, .wanted = UINT32_MAX},
        .batch = {.device = device},
    };
    record_init(&evidence_record, evidence);
    evidence_set_values(evidence, suspect->expected, suspect->actual);
    if (suspect->actual == POISON_BYTE * 0x0101010101010101U) {
        TEXT_FORMAT(evidence->case_name, "no result from thread %u of block %u", suspect->thread,
                    suspect->block);
    } else if (!alibi_find(device, launch, suspect, evidence)) {
        TEXT_FORMAT(evidence->case_name, "digest of block %u", suspect->block);
        set_unit(evidence, unit_of(&look, launch, suspect->block));
        evidence->lane = (int32_t)(suspect->thread % device->traits.warp_size);
        look_closer(&look, attempt, evidence);
    }
    if (launch->planned->trial.blames_no_unit) {
        set_unit(evidence, UNKNOWN);
        evidence->lane = UNKNOWN;
    }
}
