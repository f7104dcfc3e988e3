// One GPU's scheduling state: its phase, its retries, and the requests that wait for a round.
#pragma once

#include "monitor/schedule/holds.h"
#include "monitor/settings.h"
#include "monitor/verdict.h"
#include "monitor/workers/probing.h"

enum phase {
    PHASE_IDLE,
    PHASE_PROBING,
    PHASE_DIAGNOSING, // the round aborted, and an inspection will show whether a job caused it
};

struct retries {
    int32_t left;
    enum level level;
    int64_t seed;
    bool advisory;
    bool beside_job;       // the strike came in a quick round beside a job, so its retries may too
    bool wants_full_round; // a wrong result did not repeat with its seed, so try a full round
};

// Each request for a round gets a number, its ticket, from 1 up. These are the latest ticket at
// each stage, or 0. A request is `answered` by a round or a skip, and `probed` only by a round.
struct tickets {
    int64_t waiting, serving, answered, probed;
    int64_t waiting_since;
};

enum { LEVEL_COUNT = LEVEL_FULL + 1 };

struct schedule_state {
    // These survive a restart.
    struct holds holds;
    struct retries retries;
    int64_t last_full;
    int64_t stale_at;

    enum phase phase;
    bool due;
    struct tickets tickets[LEVEL_COUNT]; // by the level asked for
    int64_t outdated_inspection;         // inspections up to this one are too old to act on
    int32_t ticks_to_skip;
    int32_t aborts_in_a_row;
    bool discard_round;         // the GPU was cleared or changed during the round
    bool probed_or_skipped;     // since the daemon started, or its pass was invalidated
    bool stale_at_restore;      // it went stale while no daemon ran
    struct verdict skip_reason; // why its last round proved nothing, or REASON_OK
};

// Counts over all of a GPU's rounds, and its latest results.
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

// Adjusts a state that was read from disk. Holds do not survive a reboot.
void schedule_restore(struct schedule_state *schedule, const struct settings *settings,
                      bool rebooted, struct moment now);

// Restarts the timer after which a GPU with no round and no skip is `stale`.
void schedule_restart_stale_timer(struct schedule_state *schedule, const struct settings *settings,
                                  struct moment now);

// For a GPU that was cleared or has changed. Whatever a round under way finds will not count.
void schedule_reset(struct schedule_state *schedule);

void schedule_inherit(struct schedule_state *successor, const struct schedule_state *old,
                      bool with_retries);

// Whether a round that someone asked for waits or runs.
bool schedule_has_request(const struct schedule_state *schedule);
// Whether one waits that no round has begun to serve.
bool schedule_has_waiting_request(const struct schedule_state *schedule);
// The level of the next round for those requests: quick ones go first.
enum level schedule_requested_level(const struct schedule_state *schedule);
// Whether a round of this level would keep a client waiting for a shorter one.
bool schedule_would_delay_request(const struct schedule_state *schedule, enum level level);

// When a requested quick round will have taken longer than `timeout`; NEVER if there is none.
int64_t schedule_request_deadline(const struct schedule_state *schedule, int64_t timeout);

// Assigns the waiting requests, up to ticket `latest` and up to `level`, to the round that is
// starting or being skipped.
void schedule_assign_requests(struct schedule_state *schedule, int64_t latest, enum level level);
// Makes the assigned requests wait again, and drops all that are open.
void schedule_requeue_requests(struct schedule_state *schedule);
void schedule_drop_requests(struct schedule_state *schedule);
void schedule_complete_requests(struct schedule_state *schedule, bool probed, struct moment now);
void schedule_request(struct schedule_state *schedule, int64_t ticket, enum level level,
                      struct moment now);
