// Detects a GPU that computes correctly but is slow, or has units that no probe reaches. Either
// must show in several rounds in a row before it degrades the GPU.
#pragma once

#include "monitor/workers/probing.h"

enum { ROUNDS_TO_DEGRADE = 3, MAX_GAUGES = 14 };

// How many of the latest rounds in a row showed one problem, and its description.
struct streak {
    int32_t rounds;
    char message[MESSAGE_SIZE / 2];
};

// Tracks one measurement at one level: a bandwidth in bytes a second, or the median unit's cycles.
struct gauge {
    char name[sizeof(((struct rate *)0)->name)];
    enum level level;
    double latest, previous;
    double best; // the highest that it sustained for three rounds, so that outliers do not count
    struct streak low;
    double usual; // what it fell behind in the last round of that streak
};

// What a GPU's bandwidths depended on in its latest round, besides the GPU.
struct circumstances {
    bool job_on_card; // on another partition, which shares all its paths
    bool job_on_node; // which may share its way to the host
    int32_t slot_lanes;
};

struct speed {
    struct circumstances circumstances; // not stored; set them before adding a round
    struct gauge gauges[MAX_GAUGES];
    int32_t gauge_count;
    int32_t slow_unit;
    struct streak slow_unit_streak;
    struct streak uncovered;
};

void speed_init(struct speed *speed);

// For a round that passed on an idle GPU. `peers` are the node's other GPUs of the same model.
void speed_add_round(struct speed *speed, const struct gpu_identity *gpu, const struct round *round,
                     const struct speed *const *peers, int32_t peer_count);

// Compares the last round's cycles again, once more peers have results. True if it now looks slow.
bool speed_recheck_cycles(struct speed *speed, const struct gpu_identity *gpu, enum level level,
                          const struct speed *const *peers, int32_t peer_count);

// A burn is as long as many rounds, so one is enough to degrade the GPU.
void speed_add_burn(struct speed *speed, const struct round *round);
void speed_declare_slow(struct speed *speed, const char *message);

// Whether the round measured the gauge called `name`, and was not slow beside `usual`.
bool speed_keeps_up(const struct gpu_identity *gpu, const struct round *round, const char *name,
                    double usual);

// Healthy GPUs of one model differ by up to a fifth at the power cap.
static inline bool is_slow_by_rate(double rate, double usual) {
    return rate * 1.25 <= usual;
}

// `factor` is the GPU's cycles divided by those of its peers.
bool is_slow_by_cycles(const struct gpu_identity *gpu, double factor);

// Sorts `values`. Returns the lower middle one if `count` is even, and NAN if it is 0.
double median_of(double *values, size_t count);
double median_cycles(const struct measurements *measurements);

// The longest of the streaks for a slow unit, a low bandwidth or too many cycles.
const struct streak *speed_slowness(const struct speed *speed);

// Whether a streak has begun that is too short to degrade the GPU.
bool speed_is_undecided(const struct speed *speed);

// The cycles above which a unit is slow; NEVER if the units were not timed.
int64_t slow_unit_threshold(const struct measurements *measurements);
