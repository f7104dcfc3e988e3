// What is to run on one GPU, and who waits for it.
#pragma once

#include "monitor/schedule/holds.h"
#include "monitor/settings.h"
#include "monitor/verdict.h"
#include "monitor/workers/probing.h"

enum phase {
    PHASE_IDLE,
    PHASE_PROBING,
    PHASE_DIAGNOSING, // the worker broke down, and an inspection will tell whether a job did it
};

struct retries {
    int32_t left;
    enum level level;
    int64_t seed;
    bool advisory;
    bool wants_full_round; // a full round is still to look for a wrong result that its seed did not
                           // repeat
};

// Requests for rounds are numbered from 1. These are the latest at each stage, or 0.
struct tickets {
    int64_t waiting, serving, answered, probed;
    int64_t full; // the latest that asks for the full level
    int64_t waiting_since;
};

struct schedule_state {
    // These survive a restart.
    struct holds holds;
    struct retries retries;
    int64_t last_full;
    int64_t stale_at;

    enum phase phase;
    bool due;
    struct tickets tickets;
    int64_t outdated_inspection; // only later ones can allow the next round or explain the last
    int32_t ticks_to_skip;
    int32_t aborts_in_a_row; // in a row
    bool discard_round;      // what it finds no longer applies
    bool probed_or_skipped; // probed or knowingly skipped, since the daemon started or its pass was
                            // voided
    bool stale_at_restore;  // it went stale while no daemon ran
    struct verdict skip_reason; // why its last round proved nothing, or REASON_OK
};

// What a GPU's rounds have come to.
struct round_totals {
    json_t *last_round;         // as in the status document
    int64_t last_round_started; // on the wall clock
    int64_t rounds[OUTCOME_COUNT];
    int64_t probe_failures[PROBE_COUNT];
    int64_t results_checked;

    // Of the last full round that passed on an idle GPU. These survive a restart.
    int64_t full_round_started; // on the wall clock
    struct rate full_rates[MAX_RATES];
    int32_t full_rate_count;
};

void schedule_init(struct schedule_state *schedule, const struct settings *settings,
                   struct moment now);

// For one that was stored. Its holds end with a reboot.
void schedule_restore(struct schedule_state *schedule, const struct settings *settings,
                      bool rebooted, struct moment now);

// Puts off the time at which the GPU is stale.
void schedule_postpone_stale(struct schedule_state *schedule, const struct settings *settings,
                             struct moment now);

// For a GPU that has lost its pass: it is unknown until it is probed or skipped again.
void schedule_neglect(struct schedule_state *schedule);

// For a GPU that was cleared or has changed. Whatever a round under way finds will not count.
void schedule_reset(struct schedule_state *schedule);

void schedule_inherit(struct schedule_state *heir, const struct schedule_state *old,
                      bool with_retries);

// Whether a round that someone asked for waits or runs.
bool schedule_is_requested(const struct schedule_state *schedule);
enum level schedule_requested_level(const struct schedule_state *schedule);
// When that round will have taken longer than `timeout`; NEVER if there is none.
int64_t schedule_request_deadline(const struct schedule_state *schedule, int64_t timeout);

// Has the round that begins, or is skipped, stand for the requests up to `latest`.
void schedule_assign_requests(struct schedule_state *schedule, int64_t latest);
void schedule_complete_requests(struct schedule_state *schedule, bool probed, struct moment now);
void schedule_request(struct schedule_state *schedule, int64_t ticket, enum level level,
                      struct moment now);

// Whether the retries of a strike that could fail the GPU are under way.
bool schedule_is_retrying(const struct schedule_state *schedule);
