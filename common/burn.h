// What a worker reports during a burn-in: its progress, and at the end each link between GPUs.
#pragma once

#include "common/gpu.h"
#include "common/round.h"

enum burn_phase {
    BURN_ROUND,
    BURN_MEMORY,
    BURN_ARITHMETIC,
    BURN_MATRIX,
    BURN_HEAT,
    BURN_HEAT_AND_MEMORY,
    BURN_STEPS,
    BURN_PHASE_COUNT,
};

// Sums over all the turns of one phase.
struct phase_totals {
    double seconds;
    double gpu_seconds;
    int64_t results_checked;
    double operations, bytes;
};

// Sent before each turn of work, so that a hang or crash in that turn has a level and a seed to
// replay.
struct burn_progress {
    enum burn_phase phase;
    enum level level;
    int64_t seed; // UNKNOWN for work that no round does
    struct phase_totals phases[BURN_PHASE_COUNT];
    int32_t phase_count;
    struct rate rates[MAX_RATES]; // means, by the GPU's clock
    int32_t rate_count;
    int64_t memory_tested_bytes;
    char planted[GPU_NAME_SIZE]; // where a selftest has flipped its bit
};

// Adds up to INT64_MAX and no further, since a burn of weeks checks more results than that.
int64_t burn_add_results(int64_t sum, int64_t more);
struct phase_totals burn_totals(const struct burn_progress *progress);

// Worst first.
enum link_result {
    LINK_FAIL,
    LINK_TIMEOUT,
    LINK_ERROR,
    LINK_SLOW,
    LINK_BEGUN,
    LINK_UNSUPPORTED, // its ends have no peer access
    LINK_PASS,
};

// One direction between two GPUs, or from a GPU to itself. An empty end is the host.
struct link {
    char from[GPU_ID_SIZE], to[GPU_ID_SIZE];
    enum link_result result;
    char kind[GPU_NAME_SIZE]; // type, width and hops; empty unless all are known
    double bytes_per_second;  // by the copy engines
    double kernel_bytes_per_second;
    struct evidence evidence; // for LINK_FAIL
    bool rate_varies;         // `bytes_per_second` depends on which engine or memory the copy got
    bool beside_job;          // a job had another partition of a card at either end
};

extern const struct names burn_phase_names, link_result_names;
extern const struct record burn_progress_record, link_record;
