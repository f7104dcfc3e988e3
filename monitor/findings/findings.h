// What is wrong with a GPU, or with the node itself. A finding is opened by evidence, and closed
// only for the reasons that kinds.h lists. After a failure is closed, the GPU needs a retest.
#pragma once

#include "monitor/clock.h"
#include "monitor/findings/kinds.h"

enum { JOB_NAMES_SIZE = 128 };

struct finding {
    enum finding_kind kind;
    enum action action;
    char message[MESSAGE_SIZE];
    int64_t since;       // on the wall clock
    int64_t opened_at;   // on the steady clock, if it opened since the daemon started
    bool escalated;      // health.fail_on has made it a failure, which only `clear` closes
    int32_t sensor_mask; // a bit for each of its kind's sensors that has been bad
    int64_t good_since;  // when all of those became good; UNKNOWN while they are not

    char job[JOB_NAMES_SIZE]; // the owners that held the GPU when it opened; may be empty
    bool after_job;           // they had just released it

    // A closed finding stays in the list until findings_announce has reported it.
    bool open;
    bool announced; // it has been reported as open
    bool announced_as_escalated;
    enum close_reason close_reason;
};

struct findings {
    struct finding list[FINDING_KIND_COUNT]; // worst first
    int32_t count;
    kind_set needs_retest; // failures that are closed, and whose retest has not passed
    bool unsaved;          // a failure has opened that may not be on disk
};

// Declares `each`, and loops over the open findings.
#define FOR_EACH_FINDING(each, findings)                                                           \
    for (__typeof__ (&(findings)->list[0])(each) = (findings)->list;                               \
         (each) < (findings)->list + (findings)->count; (each)++)                                  \
        if ((each)->open)

// Opens a finding, or replaces the message of an open one. The action is set to the kind's default.
struct finding *findings_open(struct findings *findings, enum finding_kind kind, struct moment now,
                              const char *format, ...) PRINTF_LIKE(4, 5);

// These leave a finding open unless `why` is one of its kind's close reasons.
void findings_close(struct findings *findings, enum finding_kind kind, enum close_reason why);
void findings_close_all(struct findings *findings, enum close_reason why);

// For a list that was read from disk. Returns false if it has a kind twice.
bool findings_sort(struct findings *findings);

// NULL unless it is open.
struct finding *findings_find(const struct findings *findings, enum finding_kind kind);
kind_set findings_failures(const struct findings *findings);

// Turns the open findings among `kinds` into failures.
void findings_escalate(struct findings *findings, kind_set kinds);

// For repartitioning: the first copies findings and needed retests to a new partition, and the
// second then closes them on the old one.
void findings_inherit(struct findings *heir, const struct findings *old);
void findings_hand_over(struct findings *old);

void findings_require_retest(struct findings *findings, kind_set kinds);
void findings_end_retest(struct findings *findings, kind_set kinds);

// Calls `notify` for each finding that has opened or closed since the last call. Openings are held
// back while `watched` is false.
void findings_announce(struct findings *findings, bool watched,
                       void (*notify)(void *context, const struct finding *finding), void *context);

// The verdict that one finding gives. REASON_OK if its kind is in `ignored`, from health.ignore.
struct verdict finding_verdict(const struct finding *finding, kind_set ignored);

// The worst finding's verdict, with the messages and the strongest action of all in the same state.
// Returns false if that is REASON_OK.
bool findings_verdict(const struct findings *findings, kind_set ignored, struct verdict *verdict);

// The reason to give when this kind fails a GPU, even if it does so only through health.fail_on.
enum reason failure_reason(enum finding_kind kind);
