// The monitor's record of one round, built from its worker's messages.
#pragma once

#include "common/protocol.h"
#include "monitor/clock.h"

// How a round is labelled in the status document and the metrics; see round_outcome.
enum outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_TIMEOUT,
    OUTCOME_ERROR,
    OUTCOME_INTERRUPTED,
    OUTCOME_SKIPPED,
    OUTCOME_COUNT,
};

struct round_plan {
    enum level level;
    int64_t seed;
    probe_set probes;
    probe_set advisory; // those whose strikes can only degrade the GPU
    bool beside_job;
    bool hive_busy;
    bool is_retry;  // it is to confirm a strike
    bool is_retest; // the GPU must pass it, because a failure was closed
};

// A probing worker, for as long as it exists: that may be longer than its round, or the daemon.
struct worker {
    int32_t pid; // UNKNOWN for none
    int64_t start_time;
    bool stuck;    // SIGKILL has not ended it
    bool advisory; // if stuck, it only degrades the GPU
};

// Where a burn stands. `seconds` is not above 0 for any other work.
struct burn_origin {
    double seconds; // that it is meant to last
    char phase[24];
    double temperature_celsius;
    char peer[GPU_ID_SIZE]; // the card at the other end of a link; may be empty
    bool planted;           // `--plant` has flipped its bit; such a burn is never stored
};

struct round {
    struct round_plan plan;
    struct burn_origin burn;
    struct moment started;
    int64_t duration;

    bool has_started, has_device, has_end;
    struct device_message device;
    struct end_message end;
    int32_t running; // the probe that has begun and not reported, or UNKNOWN
    probe_set reported;
    probe_set unvalidated; // on this architecture, so a hang or crash may be the probe's own fault
    struct probe_report probes[PROBE_COUNT];
    struct measurements measurements;

    enum ending ending;
    int32_t aborted_in; // the probe that a hang, crash or error belongs to, or UNKNOWN
    // For an abort that round_diagnose did not blame on the GPU: whether the GPU may be at fault
    // all the same, and whether it was a hang.
    bool cause_unknown, hung;
    char message[MESSAGE_SIZE];
};

extern const struct names outcome_names;
extern const struct record burn_origin_record;

void round_begin(struct round *round, const struct round_plan *plan, struct moment now);

// Returns -EBADMSG for a message that is out of place or contradicts itself.
int round_add_message(struct round *round, const struct message *message);
void round_set_ending(struct round *round, enum ending ending, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline bool round_is_full_and_alone(const struct round *round) {
    return round->plan.level == LEVEL_FULL && !round->plan.beside_job;
}

// Whether the worker hung, crashed or met an error.
bool round_aborted(const struct round *round);
// These two ignore advisory probes, which cannot fail a GPU.
bool round_aborted_non_advisory(const struct round *round);
probe_set round_wrong_non_advisory_probes(const struct round *round);

// The probes that this GPU was meant to run, and did not. A round with any is no pass, and no
// retest.
probe_set round_probes_left_out(const struct round *round);

enum outcome round_outcome(const struct round *round);

// A probe's result, also where the worker never reported it.
enum probe_result round_probe_result(const struct round *round, enum probe_id probe);
probe_set round_probes_with(const struct round *round, enum probe_result result);

// `probes` is not empty.
static inline enum probe_id first_probe(probe_set probes) {
    return (enum probe_id)__builtin_ctzll((uint64_t)probes);
}
