// What a GPU must pass after a failure is closed, before it returns to service. A failure carries
// whatever found it: rounds with their seeds, a figure that it fell behind, or a burn with its
// links. One that carries nothing needs a full round.
#pragma once

#include "monitor/findings/findings.h"
#include "monitor/findings/speed.h"
#include "monitor/findings/strikes.h"
#include "monitor/settings/gpu_names.h"

// What a burn compared a GPU's speed with: a scale, since a burn with a record also uses its peers.
enum compared_with { COMPARED_WITH_NOTHING, COMPARED_WITH_PEERS, COMPARED_WITH_RECORD };

extern const struct names compared_with_names;

struct retest {
    enum finding_kind kind; // of the failure
    enum level level;
    int64_t seed;           // UNKNOWN if any will do
    char probe[32];         // that failed, or for `slow` the gauge; may be empty
    double usual;           // for `slow`: the figure that the gauge fell behind
    double burn_seconds;    // above 0 if only a burn of this length will do
    char peer[GPU_ID_SIZE]; // the card whose link that burn must try; may be empty
    int32_t comparison;     // the least enum compared_with that it must make; may be UNKNOWN
};

enum { MAX_RETESTS = 64 };

struct retests {
    struct retest list[MAX_RETESTS];
    int32_t count;
};

// What one card was put through in a burn that it passed.
struct burn_extent {
    enum compared_with comparison;
    bool any_link_passed;
    struct gpu_names untried; // the node's other cards, with which no link passed
};

// Work that a GPU has been through without failing. `burn` is NULL unless it is a burn.
struct retest_attempt {
    const struct gpu_identity *gpu;
    const struct round *round;
    const struct speed *speed;
    const struct burn_extent *burn;
};

// These add to what a failure of `kind` carries. Adding the same again changes nothing.
void retests_add_strike(struct retests *retests, enum finding_kind kind,
                        const struct strike *strike);
void retests_add_full_round(struct retests *retests, enum finding_kind kind);
void retests_add_slowness(struct retests *retests, const struct speed *speed);
void retests_add_slow_burn(struct retests *retests, enum finding_kind kind, double seconds,
                           enum compared_with comparison);
void retests_add_all(struct retests *retests, const struct retests *more);

// Whether the GPU needs a retest, and has no open failure that would make one pointless.
bool retest_is_due(const struct findings *findings);

// The round that is to run next as a retest. False if none is due, as when only a burn is.
bool retests_next_round(const struct retests *retests, const struct findings *findings,
                        struct retest *round);

// One burn that would pass all that need a burn, for open failures too. False if none does.
bool retests_find_burn(const struct retests *retests, struct retest *burn);

// Whether a round of this level and seed repeats one that failed and needs a retest.
bool retests_have_round(const struct retests *retests, const struct findings *findings,
                        enum level level, int64_t seed);

// Ends the retests that `attempt` passes, and returns whether there were any. `shortfall` says why
// it does not pass one that it otherwise repeats, or is empty.
bool retests_settle(struct retests *retests, struct findings *findings,
                    const struct retest_attempt *attempt, char shortfall[MESSAGE_SIZE]);
