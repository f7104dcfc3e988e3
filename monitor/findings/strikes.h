// A strike is one round with a wrong result, a hang, a crash or a driver error. One degrades a GPU,
// and two within STRIKE_LIFE fail it.
#pragma once

#include "monitor/findings/kinds.h"
#include "monitor/workers/probing.h"

#define STRIKE_LIFE (7 * DAY)

// Two strikes decide a verdict, so only the latest two are kept in each of four classes: wrong
// result or not, and advisory or not.
enum { STRIKES_TO_FAIL = 2, MAX_STRIKES = 4 * STRIKES_TO_FAIL };

// The `probe` of a strike that comes from a burn's test of the links.
#define LINKS_PROBE "links"

struct strike {
    enum finding_kind kind; // one of ROUND_FAILURES
    bool advisory;          // fixed when it happened, so that a reload changes no verdict
    struct moment at;
    int64_t round_started; // on the wall clock
    int64_t round_duration;
    char probe[GPU_NAME_SIZE]; // by name, since a later release may have other probes
    enum level level;
    int64_t seed; // UNKNOWN for work that only a burn does
    int32_t units;
    int32_t units_wrong;
    struct evidence evidence;
    struct burn_origin burn;
    char message[MESSAGE_SIZE];
};

struct strikes {
    struct strike list[MAX_STRIKES]; // oldest first
    int32_t count;
};

// Describes the round's worst failure in `strike`. Returns false if the round had none.
bool strike_from_round(const struct round *round, struct moment now, struct strike *strike);

// Rebuilds the round from its strike. Only the probe that failed has a result.
void strike_to_round(const struct strike *strike, struct round *round);

// Says, in the strike and its message, that a burn found it.
void strike_set_burn(struct strike *strike, const struct burn_origin *burn);

// Whether the driver or the toolchain is the likelier cause: every unit was wrong, or none ran.
bool strike_points_to_software(const struct strike *strike);

void strikes_add(struct strikes *strikes, const struct strike *strike);
int32_t strikes_count(const struct strikes *strikes, bool advisory);

// Each of these is NULL if there is none.
const struct strike *strikes_latest(const struct strikes *strikes, bool advisory);
// Prefers a strike that is not advisory, then a wrong result, then the latest.
const struct strike *strikes_worst(const struct strikes *strikes);
// The strike that opened a finding of this kind.
const struct strike *strikes_find_cause(const struct strikes *strikes, enum finding_kind kind);

// A score for comparing two GPUs' strikes: higher is worse.
int32_t strikes_severity(const struct strikes *strikes);

// With `failed`, when strikes have failed the GPU, only advisory ones expire.
void strikes_expire(struct strikes *strikes, bool failed, int64_t now);
int64_t strikes_next_expiry(const struct strikes *strikes, bool failed);

// Removes each strike whose kind of finding is closed by `why`.
void strikes_forget(struct strikes *strikes, enum close_reason why);
