#include "probes/harness/mismatch.h"

#include <inttypes.h>

#include "probes/harness/expect.h"

static void add_wrong_units(const struct device_traits *traits, const struct launch *launch,
                            uint32_t block, uint32_t thread, struct unit_set *units) {
    unit_set_add(units, warp_unit(launch->platform,
                                  launch_warps(launch, block) + thread / traits->warp_size));
    if (launch->planned->test.paired)
        unit_set_add(units, launch_unit(launch, block ^ 1));
}

bool mismatch_find(const struct device_traits *traits, const struct launch *launch,
                   struct mismatch *mismatch, struct unit_set *units) {
    struct planned_test *planned = launch->planned;
    const enum test_scope scope = planned->test.scope;
    size_t wrong = 0, wrong_blocks = 0;
    for (uint32_t block = 0; block < launch->args.blocks; block++) {
        if (scope == DIFFERENT_IN_EACH_BLOCK || (scope == SAME_IN_EACH_BLOCK && block == 0))
            expect_digests(planned, traits, launch->grid, block);
        if (launch_block_gave(launch, block, planned->digests))
            continue;

        wrong_blocks++;
        const uint64_t *actual = launch_digests(launch, block);
        for (uint32_t thread = 0; thread < volume(planned->test.block); thread++) {
            if (actual[thread] == planned->digests[thread])
                continue;
            if (wrong++ == 0)
                *mismatch = (struct mismatch){.block = block,
                                              .thread = thread,
                                              .expected = planned->digests[thread],
                                              .actual = actual[thread]};
            mismatch->other_threads |= thread != mismatch->thread;
            add_wrong_units(traits, launch, block, thread, units);
        }
    }
    mismatch->is_only_one = wrong == 1;
    mismatch->everywhere = wrong_blocks == launch->args.blocks;
    return wrong > 0;
}

void evidence_set_values(struct evidence *evidence, uint64_t expected, uint64_t actual) {
    TEXT_FORMAT(evidence->expected, "0x%" PRIx64, expected);
    TEXT_FORMAT(evidence->actual, "0x%" PRIx64, actual);
}
