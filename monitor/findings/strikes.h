// A GPU's strikes: which rounds count against it, and for how long.
#pragma once

#include "monitor/findings/kinds.h"
#include "monitor/workers/probing.h"

#define STRIKE_LIFE (7 * DAY)

// Two of a sort decide a verdict, so no more are kept. Strikes are wrong results or not, and
// advisory or not.
enum { STRIKES_TO_FAIL = 2, MAX_STRIKES = 4 * STRIKES_TO_FAIL };

// What stands for a probe in a strike from the links of a burn.
#define LINKS_PROBE "links"

struct strike {
    enum finding_kind kind; // one of ROUND_FAILURES
    bool advisory;          // as the settings were then, so that a reload changes no verdict
    struct moment at;
    int64_t round_started; // on the wall clock
    int64_t round_duration;
    char probe[GPU_NAME_SIZE]; // by name, since a later release may have other probes
    enum level level;
    int64_t seed; // UNKNOWN for work that only a burn does
    int32_t units;
    int32_t units_wrong;
    struct evidence evidence;
    char message[MESSAGE_SIZE];
};

struct strikes {
    struct strike list[MAX_STRIKES]; // oldest first
    int32_t count;
};

// The gravest thing that a round found, if anything.
bool strike_from_round(const struct round *round, struct moment now, struct strike *strike);

// As much of its round as a strike remembers: of the probes, only the one to blame.
void strike_to_round(const struct strike *strike, struct round *round);

// Whether it says more against the driver or the toolchain than against the GPU.
bool strike_points_to_software(const struct strike *strike);

void strikes_add(struct strikes *strikes, const struct strike *strike);
int32_t strikes_count(const struct strikes *strikes, bool advisory);

// Each of these is NULL if there is none.
const struct strike *strikes_latest(const struct strikes *strikes, bool advisory);
// The strike that says most about the fault.
const struct strike *strikes_worst(const struct strikes *strikes);
// The strike behind a finding of this kind.
const struct strike *strikes_find_cause(const struct strikes *strikes, enum finding_kind kind);

// Higher for a worse record.
int32_t strikes_severity(const struct strikes *strikes);

// While strikes have failed their GPU, only the advisory ones expire.
void strikes_expire(struct strikes *strikes, bool failed, int64_t now);
int64_t strikes_next_expiry(const struct strikes *strikes, bool failed);

// Forgets those whose kind `why` closes.
void strikes_forget(struct strikes *strikes, enum close_reason why);
