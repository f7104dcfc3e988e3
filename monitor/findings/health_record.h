// All that speaks for or against one GPU, and the events that change it. It follows the card.
#pragma once

#include "monitor/findings/speed.h"
#include "monitor/findings/strikes.h"
#include "monitor/findings/telemetry.h"

// A round to run again.
struct replay {
    enum level level;
    int64_t seed;
    char probe[GPU_NAME_SIZE]; // the one to blame, if any
    bool then_full;            // it is a quick one, and a full one has failed as well
};

struct health_record {
    struct findings findings;
    struct replay replay; // of the gravest of ROUND_FAILURES that is open or owed
    struct strikes strikes;
    struct speed speed;
    struct counters counters;
    struct moment last_pass;
    bool pass_counts;     // nothing but its age speaks against the last pass
    bool hang_unresolved; // it hung, with no job known to blame, and no round has ended since
};

// How far the retries of a single strike have come.
enum retrying { RETRYING_NOW, RETRYING_LATER, RETRYING_OVER };

void health_init(struct health_record *health);

// Whether a GPU that has left the node has anything that it must find again when it returns.
bool health_is_worth_keeping(const struct health_record *health);

// Rounds.
void health_note_pass(struct health_record *health, struct moment now);
void health_add_strike(struct health_record *health, const struct strike *strike,
                       struct moment now);
// Fails the GPU by this strike alone, as for what a burn-in has found.
void health_fail_by_strike(struct health_record *health, const struct strike *strike,
                           struct moment now);
// For a round that broke down when nobody could be blamed for it.
void health_note_unexplained_failure(struct health_record *health, bool hung);
void health_note_stuck_worker(struct health_record *health, int32_t pid, struct moment now);
void health_invalidate_pass(struct health_record *health);
bool health_has_failed_rounds(const struct health_record *health);

// Whether the GPU must pass a round, and no open failure would make that pointless.
bool health_wants_retest(const struct health_record *health);
// Its level, and its seed or UNKNOWN for a fresh one. A GPU may owe one of each.
struct replay health_next_retest(const struct health_record *health);
// Takes a round that has probed the GPU, and returns whether it paid a debt. `shortfall` says what
// kept it from counting, or is empty.
bool health_try_retest(struct health_record *health, const struct round *round,
                       char shortfall[MESSAGE_SIZE]);

// `uptime` is in µs since boot.
void health_check_telemetry(struct health_record *health, const struct telemetry *telemetry,
                            int64_t upgraded_at, struct moment now, int64_t uptime);
// `force` waives what it owes, and accepts the links that it has now.
void health_clear(struct health_record *health, bool force, int64_t uptime);
void health_reboot(struct health_record *health);
void health_change_driver(struct health_record *health);
void health_change_slot(struct health_record *health);

// For a new card where `old` was. It has to prove a slot that lost a card, and the driver's log,
// which goes by address, still has the events of the old one.
void health_inherit_slot(struct health_record *heir, const struct health_record *old);

// After repartitioning, nobody can say which partition has the faulty unit, so each takes the worst
// of the old ones' records. Adding them up would fail a card for one event that all of them saw.
void health_inherit(struct health_record *heir, const struct health_record *old);
void health_hand_over(struct health_record *old);

// Brings up to date the findings that follow from strikes and speed, and applies health.fail_on.
// `stuck_pid` is a worker that cannot be killed but may only degrade the GPU, or UNKNOWN.
void health_review(struct health_record *health, enum retrying retrying, int32_t stuck_pid,
                   kind_set fail_on, struct moment now);
