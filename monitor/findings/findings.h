// What is wrong with a GPU, or with the node itself. A finding is opened by evidence, and closed
// only as its kind's row says. Closing a failure proves nothing, so it leaves a debt.
#pragma once

#include "monitor/clock.h"
#include "monitor/findings/kinds.h"

struct finding {
    enum finding_kind kind;
    enum action action;
    char message[MESSAGE_SIZE];
    int64_t since;      // on the wall clock
    bool escalated;     // health.fail_on has made it a failure, which only `clear` closes
    int32_t witnesses;  // a bit for each of its kind's readings that has been bad
    int64_t good_since; // when all of those became good; UNKNOWN while they are not

    // A closed finding stays until that has been announced.
    bool open;
    bool announced; // as open
    bool announced_as_escalated;
    enum close_reason close_reason;
};

struct findings {
    struct finding list[FINDING_KIND_COUNT]; // gravest first
    int32_t count;
    kind_set needs_retest; // failures that are closed, and that no round has made up for
    bool unsaved;          // a failure has opened that may not be on disk
};

// Declares `each`, and takes it through the open findings.
#define FOR_EACH_FINDING(each, findings)                                                           \
    for (__typeof__ (&(findings)->list[0])(each) = (findings)->list;                               \
         (each) < (findings)->list + (findings)->count; (each)++)                                  \
        if ((each)->open)

// Opens a finding, or gives the one that is open this message. Either way it has its kind's action.
struct finding *findings_open(struct findings *findings, enum finding_kind kind, struct moment now,
                              const char *format, ...) PRINTF_LIKE(4, 5);

// These close only what `why` may close.
void findings_close(struct findings *findings, enum finding_kind kind, enum close_reason why);
void findings_close_all(struct findings *findings, enum close_reason why);

// NULL unless it is open.
struct finding *findings_find(const struct findings *findings, enum finding_kind kind);
kind_set findings_failures(const struct findings *findings);

// Makes failures of those that are open among `kinds`.
void findings_escalate(struct findings *findings, kind_set kinds);

// Gives `heir` what it lacks of `old`, debts included; then, for each old one, closes them there.
void findings_inherit(struct findings *heir, const struct findings *old);
void findings_hand_over(struct findings *old);

void findings_require_retest(struct findings *findings, kind_set kinds);
void findings_end_retest(struct findings *findings, kind_set kinds);
void findings_take_saved(struct findings *findings);

// Calls `tell` for each finding that has opened or closed since the last call. With `watched`
// false, those that have opened wait.
void findings_announce(struct findings *findings, bool watched,
                       void (*tell)(void *context, const struct finding *finding), void *context);

// What a finding does on a site whose health.ignore is `ignored`: REASON_OK if nothing.
struct verdict finding_verdict(const struct finding *finding, kind_set ignored);

// The worst of those, with the gravest action of all in its state. False if none does anything.
bool findings_verdict(const struct findings *findings, kind_set ignored, struct verdict *verdict);

// The reason for which a GPU has failed by this kind, which may be one of health.fail_on.
enum reason failure_reason(enum finding_kind kind);
