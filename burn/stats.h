// What one GPU did during a burn, and its telemetry meanwhile. Its size does not grow with time.
#pragma once

#include "common/burn.h"

enum { MAX_SAMPLES = 1024 };

// Summarises `stride` telemetry readings: their mean, and the highest of their temperatures.
struct sample {
    double seconds;
    enum burn_phase phase;
    double power_watts, clock_hertz;
    double temperature_celsius, memory_temperature_celsius;
    double operations_per_second, bytes_per_second;
};

struct burn_stats {
    struct burn_progress progress;
    double phase_began;          // in the burn's seconds
    struct phase_totals sampled; // the totals at the last reading

    struct sample latest;
    struct sample samples[MAX_SAMPLES];
    int32_t sample_count;
    int32_t stride; // readings in each sample; doubles whenever `samples` is full
    int32_t in_last_sample;
    struct {
        double sum;
        int64_t count;
    } power[BURN_PHASE_COUNT];

    double corrected_seen, corrected_errors; // by ECC; NAN if the driver does not say
    struct rate copies[3];                   // within the GPU, to it and from it
    int32_t copy_count;
    double cycles; // of the median unit
};

void stats_init(struct burn_stats *stats, const struct readings *readings);
void stats_set_progress(struct burn_stats *stats, const struct burn_progress *progress);
void stats_add_sample(struct burn_stats *stats, const struct readings *readings, double seconds);
void stats_count_errors(struct burn_stats *stats, const struct readings *readings);
void stats_set_copy_rate(struct burn_stats *stats, const char *name, double bytes_per_second);

// Each of these returns a new reference, or NULL without memory.
json_t *stats_rates_to_json(const struct burn_stats *stats);
json_t *stats_to_json(const struct burn_stats *stats, bool complete);
