#include "probes/harness/vote.h"

#include <string.h>

struct poll {
    const struct launch *launch;
    uint32_t *voters; // a block of each unit that has not voted before
    uint32_t count;
    uint32_t earlier; // units that gave the test's digests in earlier launches
};

static void use_digests_of_block(const struct launch *launch, uint32_t block) {
    struct planned_test *planned = launch->planned;
    const uint32_t threads = volume(planned->test.block);
    planned->digests = must_resize(planned->digests, threads, sizeof *planned->digests);
    memcpy(planned->digests, launch_digests(launch, block), threads * sizeof *planned->digests);
}

static bool is_unanimous(const struct launch *launch) {
    for (uint32_t block = 0; block < launch->args.blocks; block++)
        if (!launch_block_gave(launch, block, launch->planned->digests))
            return false;
    return true;
}

// Picks one block of each unit, so that a unit that ran many blocks cannot outvote the others. If
// no block's unit is known, every block votes.
static void find_voters(struct poll *poll) {
    const struct launch *launch = poll->launch;
    struct unit_set voted = launch->planned->covered;
    poll->earlier = (uint32_t)unit_set_count(&voted);
    for (uint32_t block = 0; block < launch->args.blocks; block++) {
        const int32_t unit = launch_unit(launch, block);
        if (unit != UNKNOWN && !unit_set_has(&voted, unit))
            poll->voters[poll->count++] = block;
        unit_set_add(&voted, unit);
    }
    if (poll->earlier + poll->count == 0)
        for (; poll->count < launch->args.blocks; poll->count++)
            poll->voters[poll->count] = poll->count;
}

static bool has_majority(const struct poll *poll, const uint64_t *digests) {
    uint32_t votes = poll->earlier;
    for (uint32_t i = 0; i < poll->count; i++)
        votes += launch_block_gave(poll->launch, poll->voters[i], digests);
    const uint32_t voters = poll->earlier + poll->count;
    return voters >= LEAST_VOTERS && 2 * votes > voters;
}

bool vote_on_digests(const struct launch *launch) {
    if (!launch->planned->digests)
        use_digests_of_block(launch, 0);
    if (is_unanimous(launch))
        return true;

    CLEANUP(freep) uint32_t *voters = must_allocate(launch->args.blocks, sizeof *voters);
    struct poll poll = {.launch = launch, .voters = voters};
    find_voters(&poll);
    if (poll.earlier > 0)
        return has_majority(&poll, launch->planned->digests);
    for (uint32_t i = 0; i < poll.count; i++)
        if (has_majority(&poll, launch_digests(launch, voters[i]))) {
            use_digests_of_block(launch, voters[i]);
            return true;
        }
    return false;
}
