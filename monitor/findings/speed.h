// Whether a GPU that computes correctly is slow, or has units that no probe reaches.
#pragma once

#include "monitor/workers/probing.h"

enum { ROUNDS_TO_DEGRADE = 3, MAX_GAUGES = 14 };

// Something seen in the latest rounds in a row.
struct streak {
    int32_t rounds;
    char message[MESSAGE_SIZE / 2];
};

// One bandwidth at one level, in bytes a second; or the cycles of the median unit.
struct gauge {
    char name[sizeof(((struct rate *)0)->name)];
    enum level level;
    double latest, previous;
    double best; // the most that it has kept up for three rounds, so that luck sets no record
    struct streak low;
};

struct speed {
    struct gauge gauges[MAX_GAUGES];
    int32_t gauge_count;
    int32_t slow_unit;
    struct streak straggling;
    struct streak uncovered;
};

void speed_init(struct speed *speed);

// Takes a round that passed on an idle GPU. `peers` are the node's other GPUs of its like.
void speed_add_round(struct speed *speed, const char *arch, const struct round *round,
                     const struct speed *const *peers, int32_t peer_count);

// Compares its last round again, now that more peers have had one. True if that starts a streak.
bool speed_recheck_cycles(struct speed *speed, const char *arch, enum level level,
                          const struct speed *const *peers, int32_t peer_count);

// A burn has many rounds in it, so what it shows needs no streak.
void speed_add_burn(struct speed *speed, const struct round *round);
void speed_declare_slow(struct speed *speed, const char *message);

// Healthy GPUs of one model differ by up to a fifth at the power cap.
static inline bool is_slow_by_rate(double rate, double usual) {
    return rate * 1.25 <= usual;
}

// `factor` is a GPU's cycles over those that are usual.
bool is_slow_by_cycles(const char *arch, double factor);

// Sorts `values`. Of an even number it gives the lower of the middle two, and NAN of none.
double median_of(double *values, size_t count);
double median_cycles(const struct measurements *measurements);

// The longest streak of slowness.
const struct streak *speed_slowness(const struct speed *speed);

// Whether a streak has begun that is too short to degrade the GPU.
bool speed_is_undecided(const struct speed *speed);

// The cycles above which a unit is slow; NEVER if the units were not timed.
int64_t slow_unit_threshold(const struct measurements *measurements);
