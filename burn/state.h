// The state of a burn-in: each GPU's part in it, and the node's links.
#pragma once

#include "burn/baseline.h"
#include "burn/stats.h"

struct burn;

// What `gpuvet burn` asks for.
struct burn_options {
    int64_t duration;
    const struct baseline *baseline; // NULL for none
    bool inject_fault; // each worker flips one bit, to show that the burn would catch it
    // Called whenever the burn may have changed; may be NULL.
    void (*on_update)(void *context, const struct burn *burn);
    void *context;
    // Called with the status document when a GPU has failed, and again now and then until it
    // returns true; may be NULL.
    bool (*on_failure)(void *context, const json_t *status);
    void *failure_context;
};

enum burn_stage {
    STAGE_BURNING,
    STAGE_AWAITS_LINKS,
    STAGE_TESTING_LINKS,
    STAGE_DONE,
    STAGE_ABANDONED, // it ended early, and the GPU's verdict says why
};

// A link on which a worker hung, crashed or had an error.
struct aborted_link {
    struct link link;
    enum finding_kind kind;
    char message[MESSAGE_SIZE];
};

// One GPU's part in the burn.
struct burn_state {
    char id[GPU_ID_SIZE];
    enum burn_stage stage;
    int64_t began;
    kind_set failures_before; // those that were open when it began
    int32_t late_turns;       // progress messages after its time was up, or with no time gained
    bool all_links_tested;
    bool beside_job;             // a job has had another partition of its card
    bool host_rates_vary;        // the host's memory could not be placed near it
    struct finding failure;      // the worst that has been open during the burn
    struct aborted_link aborted; // the latest; its link has no ends if there was none
    struct link_end end;
    struct burn_stats stats;
};

struct burn {
    struct node *node;
    struct burn_options options;
    int64_t host_bytes; // for all workers together
    struct burn_state *states[MAX_KNOWN_GPUS];
    int32_t state_count;
    bool idle;                                   // no worker runs
    int64_t outdated_inspection[PLATFORM_COUNT]; // the last to begin while a worker ran
    int64_t idle_since;
    bool finished;
    json_t *not_compared;  // remarks on the comparisons that could not be made; NULL until then
    int32_t failures_told; // how many were open when on_failure last succeeded
    int64_t tell_at;       // when it may next be tried

    struct links links;
    struct round link_round; // what the link test's worker has reported
    struct link last_link;
    int32_t links_awaited;
    bool link_test_running;
    bool
        link_abort_undiagnosed; // its worker aborted on `last_link`, and no inspection has followed
    bool links_retried;         // a worker has already ended early with no link to blame
};

// NULL for a GPU on which no burn has begun.
struct burn_state *burn_state_find(const struct burn *burn, const char *id);

// Loops over the GPUs on which the burn has begun, declaring `state` and `gpu`.
#define FOR_EACH_BURN_STATE(state, gpu, burn)                                                      \
    FOR_EACH_GPU (gpu, (burn)->node)                                                               \
        for (struct burn_state * (state) = burn_state_find(burn, (gpu)->identity.id); state;       \
             (state) = NULL)

// The failures that have opened since its burn began.
kind_set burn_state_new_failures(const struct burn_state *state, const struct gpu *gpu);

// Ends a GPU's burn without a pass, and without failing it. `state` is NULL if it never began.
void burn_state_abandon(struct burn_state *state, struct gpu *gpu, enum reason reason,
                        const char *message);
