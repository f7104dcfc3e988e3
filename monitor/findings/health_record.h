// One GPU's health record: its findings, strikes, speed, counters and last pass, and the events
// that change them. The record follows the card to another slot.
#pragma once

#include "monitor/findings/job_checks.h"
#include "monitor/findings/retest.h"
#include "monitor/findings/sensors.h"

// `gpuvet fail` for an address, when nobody knew which card was there. It fails the last card seen
// there until an inspection shows whose it is.
struct slot_report {
    char reason[MESSAGE_SIZE]; // empty if there is none
    bool opened_finding;       // that card had no `reported` of its own
};

struct health_record {
    struct findings findings;
    struct retests retests;
    struct slot_report slot_report;
    struct strikes strikes;
    struct speed speed;
    struct counters counters;
    struct job_checks job_checks;
    struct moment last_pass;
    bool pass_counts;     // nothing has happened since `last_pass` that makes it invalid
    bool hang_unresolved; // it hung, no job is known to have caused that, and no round has ended
                          // since
};

// How far the retries after a single strike have come.
enum retrying { RETRYING_NOW, RETRYING_LATER, RETRYING_OVER };

void health_init(struct health_record *health);

// Whether the record of a GPU that has left the node would matter if the GPU came back.
bool health_is_worth_keeping(const struct health_record *health);

void health_note_pass(struct health_record *health, struct moment now);
void health_invalidate_pass(struct health_record *health);
// Fails the GPU if the strike is its second, or comes in the retest of an earlier failure.
void health_add_strike(struct health_record *health, const struct strike *strike,
                       struct moment now);
// Fails the GPU on this one strike.
void health_fail_by_strike(struct health_record *health, const struct strike *strike,
                           struct moment now);
// For a hang, crash or error that either the GPU or a job may have caused. It is no strike.
void health_note_unexplained_failure(struct health_record *health, bool hung);
void health_note_stuck_worker(struct health_record *health, int32_t pid, struct moment now);

// Whether one of ROUND_FAILURES is open.
bool health_has_failed_rounds(const struct health_record *health);
// Fails the GPU with `reported`. `of_slot` is for one that was named by its address while the card
// there was not known.
void health_report(struct health_record *health, const char *reason, bool of_slot,
                   struct moment now);

// Takes such a report back, since another card turned out to be at that address.
void health_withdraw_slot_report(struct health_record *health);

// `uptime` is in µs since boot. For `upgraded_at`, see event_check.
void health_check_telemetry(struct health_record *health, const struct telemetry *telemetry,
                            int64_t upgraded_at, struct moment now, int64_t uptime);
// `force` also waives the retest, and accepts the present number of links as normal.
void health_clear(struct health_record *health, bool force, int64_t uptime);
void health_reboot(struct health_record *health);
void health_change_driver(struct health_record *health);
void health_change_slot(struct health_record *health);

// Whether the card went missing and has not passed its retest, so that its slot may be at fault.
bool health_suspects_slot(const struct health_record *health);

// After repartitioning, any new partition may have the faulty unit, so each inherits the worst of
// the old partitions' records. Adding them up would fail a card for one event that all of them saw.
void health_inherit(struct health_record *heir, const struct health_record *old);
// Empties an old partition's record, once the new partitions have inherited it.
void health_hand_over(struct health_record *old);

// Opens and closes the findings that follow from strikes and speed, and applies health.fail_on.
// `stuck_pid` is an advisory probe's worker that cannot be killed, or UNKNOWN.
void health_update_findings(struct health_record *health, enum retrying retrying, int32_t stuck_pid,
                            kind_set fail_on, struct moment now);
