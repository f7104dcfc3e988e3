#include "burn/stats.h"

#include <math.h>
#include <string.h>

// Drivers average power over about a second, so the first readings of a phase include the last one.
static const double SETTLING_SECONDS = 1.5;

// clang-format off
DEFINE_RECORD(sample_record, struct sample,
    FIELD(struct sample, seconds, FIELD_REAL),
    FIELD(struct sample, phase, FIELD_ENUM, .names = &burn_phase_names),
    FIELD(struct sample, power_watts, FIELD_REAL),
    FIELD(struct sample, temperature_celsius, FIELD_REAL),
    FIELD(struct sample, memory_temperature_celsius, FIELD_REAL),
    FIELD(struct sample, clock_hertz, FIELD_REAL),
    FIELD(struct sample, operations_per_second, FIELD_REAL),
    FIELD(struct sample, bytes_per_second, FIELD_REAL));
// clang-format on

void stats_init(struct burn_stats *stats, const struct readings *readings) {
    memset(stats, 0, sizeof *stats);
    record_init(&sample_record, &stats->latest);
    stats->stride = 1;
    stats->corrected_seen = stats->corrected_errors = stats->cycles = NAN;
    stats_count_errors(stats, readings);
}

void stats_set_progress(struct burn_stats *stats, const struct burn_progress *progress) {
    if (progress->phase != stats->progress.phase)
        stats->phase_began = burn_totals(progress).seconds;
    stats->progress = *progress;
}

void stats_count_errors(struct burn_stats *stats, const struct readings *readings) {
    if (isnan(readings->ecc_corrected))
        return;
    stats->corrected_errors =
        fmax(stats->corrected_errors, 0) + fmax(readings->ecc_corrected - stats->corrected_seen, 0);
    stats->corrected_seen = readings->ecc_corrected;
}

static void update_mean(double *mean, double value, double weight) {
    if (!isnan(value))
        *mean = isnan(*mean) ? value : *mean + weight * (value - *mean);
}

static void merge_samples(struct sample *into, const struct sample *later, double weight) {
    update_mean(&into->power_watts, later->power_watts, weight);
    update_mean(&into->clock_hertz, later->clock_hertz, weight);
    update_mean(&into->operations_per_second, later->operations_per_second, weight);
    update_mean(&into->bytes_per_second, later->bytes_per_second, weight);
    into->temperature_celsius = fmax(into->temperature_celsius, later->temperature_celsius);
    into->memory_temperature_celsius =
        fmax(into->memory_temperature_celsius, later->memory_temperature_celsius);
}

// When the array is full, neighbouring samples are merged in pairs, so that any length of burn
// fits.
static void store_sample(struct burn_stats *stats, const struct sample *sample) {
    struct sample *samples = stats->samples;
    if (stats->sample_count > 0 && stats->in_last_sample < stats->stride) {
        merge_samples(&samples[stats->sample_count - 1], sample, 1.0 / ++stats->in_last_sample);
        return;
    }
    if (stats->sample_count == MAX_SAMPLES) {
        for (size_t i = 0; i < MAX_SAMPLES / 2; i++) {
            samples[i] = samples[2 * i];
            merge_samples(&samples[i], &samples[2 * i + 1], 0.5);
        }
        stats->sample_count /= 2;
        stats->stride *= 2;
    }
    samples[stats->sample_count++] = *sample;
    stats->in_last_sample = 1;
}

void stats_add_sample(struct burn_stats *stats, const struct readings *readings, double seconds) {
    const enum burn_phase phase = stats->progress.phase;
    const struct phase_totals totals = burn_totals(&stats->progress);
    const double passed = totals.seconds - stats->sampled.seconds;
    stats->latest = (struct sample){
        .seconds = round(seconds * 10) / 10,
        .phase = phase,
        .power_watts = readings->power_watts,
        .clock_hertz = readings->clock_hertz,
        .temperature_celsius = readings->temperature_celsius,
        .memory_temperature_celsius = readings->memory_temperature_celsius,
        .operations_per_second =
            passed > 0 ? round((totals.operations - stats->sampled.operations) / passed) : 0,
        .bytes_per_second = passed > 0 ? round((totals.bytes - stats->sampled.bytes) / passed) : 0,
    };
    stats->sampled = totals;
    store_sample(stats, &stats->latest);
    if (totals.seconds - stats->phase_began >= SETTLING_SECONDS && !isnan(readings->power_watts)) {
        stats->power[phase].sum += readings->power_watts;
        stats->power[phase].count++;
    }
}

void stats_set_copy_rate(struct burn_stats *stats, const char *name, double bytes_per_second) {
    int32_t at = 0;
    while (at < stats->copy_count && strcmp(stats->copies[at].name, name) != 0)
        at++;
    if (at == (int32_t)ARRAY_SIZE(stats->copies))
        return;
    stats->copy_count += at == stats->copy_count;
    stats->copies[at].per_second = bytes_per_second;
    TEXT_SET(stats->copies[at].name, name);
}

static json_t *real_to_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static bool add_rates(json_t *object, const struct rate *rates, int32_t count) {
    for (const struct rate *rate = rates; rate < rates + count; rate++)
        if (isfinite(rate->per_second) &&
            json_object_set_new(object, rate->name, json_real(rate->per_second)) < 0)
            return false;
    return true;
}

json_t *stats_rates_to_json(const struct burn_stats *stats) {
    json_auto_t *rates = json_object();
    const bool whole = add_rates(rates, stats->progress.rates, stats->progress.rate_count) &&
                       add_rates(rates, stats->copies, stats->copy_count);
    return whole ? TAKE(rates) : NULL;
}

static json_t *phases_to_json(const struct burn_stats *stats) {
    json_auto_t *phases = json_object();
    for (int32_t i = 0; i < stats->progress.phase_count; i++) {
        const struct phase_totals *phase = &stats->progress.phases[i];
        if (!(phase->seconds > 0))
            continue;
        const int64_t readings = stats->power[i].count;
        // clang-format off
        json_t *json = json_pack("{sf so sI so so so}",
            "seconds", phase->seconds,
            "gpu_seconds", real_to_json(phase->gpu_seconds),
            "results_checked", (json_int_t)phase->results_checked,
            "operations_per_second", real_to_json(phase->operations / phase->seconds),
            "bytes_per_second", real_to_json(phase->bytes / phase->seconds),
            "power_watts", real_to_json(readings ? stats->power[i].sum / (double)readings : NAN));
        // clang-format on
        if (json_object_set_new(phases, name_of(&burn_phase_names, i), json) < 0)
            return NULL;
    }
    return TAKE(phases);
}

static json_t *samples_to_json(const struct burn_stats *stats) {
    json_auto_t *samples = json_array();
    for (int32_t i = 0; i < stats->sample_count; i++)
        if (json_array_append_new(samples, record_to_json(&sample_record, &stats->samples[i])) < 0)
            return NULL;
    return TAKE(samples);
}

static json_t *integer_to_json(double value) {
    return value >= 0 && value < 0x1p62 ? json_integer((json_int_t)value) : json_null();
}

json_t *stats_to_json(const struct burn_stats *stats, bool complete) {
    const struct burn_progress *progress = &stats->progress;
    const struct phase_totals totals = burn_totals(progress);
    // clang-format off
    return json_pack("{sb so sI sI so so ss? so so so}",
        "complete", complete,
        "seconds", real_to_json(totals.seconds),
        "results_checked", (json_int_t)totals.results_checked,
        "memory_tested_bytes", (json_int_t)progress->memory_tested_bytes,
        "corrected_errors", integer_to_json(stats->corrected_errors),
        "cycles", integer_to_json(stats->cycles),
        "planted", *progress->planted ? progress->planted : NULL,
        "rates", stats_rates_to_json(stats),
        "phases", phases_to_json(stats),
        "samples", samples_to_json(stats));
    // clang-format on
}
