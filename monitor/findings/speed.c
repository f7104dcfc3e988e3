#include "monitor/findings/speed.h"

#include <math.h>
#include <string.h>

static const double SLOW_UNIT_FACTOR = 1.5;
static const double SLOW_GPU_FACTOR = 1.1;
static const double LOW_BANDWIDTH_SHARE = 0.7;

#define CYCLES "cycles"

void speed_init(struct speed *speed) {
    *speed = (struct speed){.slow_unit = UNKNOWN};
}

static void streak_end(struct streak *streak) {
    *streak = (struct streak){0};
}

PRINTF_LIKE(2, 3) static void streak_extend(struct streak *streak, const char *format, ...) {
    if (streak->rounds < ROUNDS_TO_DEGRADE)
        streak->rounds = streak->rounds > 0 ? streak->rounds + 1 : 1;
    TEXT_FORMAT_VARARGS(streak->message, sizeof streak->message, format);
}

static int compare_reals(const void *one, const void *other) {
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

double median_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_reals);
    return count > 0 ? values[(count - 1) / 2] : NAN;
}

double median_cycles(const struct measurements *measurements) {
    double cycles[MAX_UNITS];
    size_t count = 0;
    for (int32_t i = 0; i < measurements->unit_count; i++)
        if (measurements->units[i].cycles > 0)
            cycles[count++] = (double)measurements->units[i].cycles;
    return median_of(cycles, count);
}

int64_t slow_unit_threshold(const struct measurements *measurements) {
    const double threshold = SLOW_UNIT_FACTOR * median_cycles(measurements);
    return threshold < (double)NEVER ? (int64_t)threshold : NEVER;
}

// Counts the test rounds in a row in which the same compute unit was slow. The count restarts if
// another unit is slow instead, since noise hits a different unit each time.
static void check_unit_cycles(struct speed *speed, const struct measurements *measurements) {
    const int64_t threshold = slow_unit_threshold(measurements);
    const struct unit_report *suspect = NULL;
    for (int32_t i = 0; i < measurements->unit_count; i++) {
        const struct unit_report *unit = &measurements->units[i];
        if (unit->cycles > threshold && (!suspect || unit->cycles > suspect->cycles))
            suspect = unit;
        if (unit->cycles > threshold && unit->unit == speed->slow_unit) {
            suspect = unit;
            break;
        }
    }
    if (!suspect || suspect->unit != speed->slow_unit)
        streak_end(&speed->slow_unit_streak);
    speed->slow_unit = suspect ? suspect->unit : UNKNOWN;
    if (suspect)
        streak_extend(&speed->slow_unit_streak,
                      "unit %d takes %.1f times as long as the median unit", suspect->unit,
                      (double)suspect->cycles / median_cycles(measurements));
}

static int32_t find_gauge(const struct speed *speed, const char *name, enum level level) {
    int32_t at = 0;
    while (at < speed->gauge_count &&
           (speed->gauges[at].level != level || strcmp(speed->gauges[at].name, name) != 0))
        at++;
    return at;
}

// Returns the record of the measurement with that name and level, adding it if it is new. Returns
// NULL if there is no room.
static struct gauge *find_or_add_gauge(struct speed *speed, const char *name, enum level level) {
    const int32_t at = find_gauge(speed, name, level);
    if (at == MAX_GAUGES)
        return NULL;
    struct gauge *gauge = &speed->gauges[at];
    if (at == speed->gauge_count) {
        *gauge = (struct gauge){.level = level, .latest = NAN, .previous = NAN, .best = NAN};
        TEXT_SET(gauge->name, name);
        speed->gauge_count++;
    }
    return gauge;
}

static bool is_copy_with_host(const struct gauge *gauge) {
    return strncmp(gauge->name, "to_", 3) == 0;
}

// Records a bandwidth reading, and counts it as low if it is far under this GPU's best or the
// `usual` figure. A low reading is ignored if `shared`, which means that a job was using the same
// bus or memory.
static void gauge_add_reading(struct gauge *gauge, double reading, double usual, bool shared) {
    if (shared && reading < LOW_BANDWIDTH_SHARE * fmax(gauge->best, usual))
        return;
    const bool under_best = reading < LOW_BANDWIDTH_SHARE * gauge->best;
    gauge->usual = under_best ? gauge->best : usual;
    if (reading < LOW_BANDWIDTH_SHARE * gauge->usual)
        streak_extend(&gauge->low, "its %s bandwidth is %.3g GB/s, against %.3g %s", gauge->name,
                      reading / 1e9, gauge->usual / 1e9,
                      under_best ? "at its best" : "on the node's other GPUs of its kind");
    else
        streak_end(&gauge->low);

    if (gauge->previous > 0)
        gauge->best = fmax(gauge->best, fmin(reading, fmin(gauge->latest, gauge->previous)));
    gauge->previous = gauge->latest;
    gauge->latest = reading;
}

static double median_with_peers(const struct gauge *gauge, double reading,
                                const struct speed *const *peers, int32_t peer_count) {
    double like[MAX_GPUS + 1] = {reading};
    size_t count = 1;
    for (int32_t i = 0; i < peer_count && count < ARRAY_SIZE(like); i++) {
        const int32_t at = find_gauge(peers[i], gauge->name, gauge->level);
        if (at < peers[i]->gauge_count && peers[i]->gauges[at].latest > 0)
            like[count++] = peers[i]->gauges[at].latest;
    }
    return median_of(like, count);
}

// Compares the round's bandwidths with those of similar GPUs. Arithmetic rates are not compared,
// because they depend on the clock and power limits that the site sets.
static void check_bandwidths(struct speed *speed, const struct round *round,
                             const struct speed *const *peers, int32_t peer_count) {
    const enum level level = round->plan.level;
    const struct circumstances *ours = &speed->circumstances;
    const struct speed *same_slots[MAX_GPUS];
    int32_t same_count = 0;
    for (int32_t i = 0; i < peer_count && same_count < MAX_GPUS; i++)
        if (peers[i]->circumstances.slot_lanes == ours->slot_lanes)
            same_slots[same_count++] = peers[i];

    bool measured[MAX_GAUGES] = {0};
    for (int32_t i = 0; i < round->measurements.rate_count; i++) {
        const struct rate *rate = &round->measurements.rates[i];
        struct gauge *gauge = rate->unit == RATE_BYTES && rate->per_second > 0
                                  ? find_or_add_gauge(speed, rate->name, level)
                                  : NULL;
        if (!gauge)
            continue;
        const bool with_host = is_copy_with_host(gauge);
        const double usual =
            with_host ? median_with_peers(gauge, rate->per_second, same_slots, same_count)
                      : median_with_peers(gauge, rate->per_second, peers, peer_count);
        gauge_add_reading(gauge, rate->per_second, usual,
                          with_host ? ours->job_on_node : ours->job_on_card);
        measured[gauge - speed->gauges] = true;
    }
    for (int32_t at = 0; at < speed->gauge_count; at++)
        if (!measured[at] && speed->gauges[at].level == level &&
            strcmp(speed->gauges[at].name, CYCLES) != 0)
            streak_end(&speed->gauges[at].low);
}

bool is_slow_by_cycles(const struct gpu_identity *gpu, double factor) {
    return gpu->cycles_are_time ? is_slow_by_rate(1, factor) : factor >= SLOW_GPU_FACTOR;
}

static void check_cycles_against_peers(struct gauge *gauge, const struct gpu_identity *gpu,
                                       const struct speed *const *peers, int32_t peer_count) {
    gauge->usual = median_with_peers(gauge, gauge->latest, peers, peer_count);
    const double factor = gauge->latest / gauge->usual;
    if (is_slow_by_cycles(gpu, factor))
        streak_extend(&gauge->low, "it takes %.2f times as many cycles as the node's other GPUs",
                      factor);
    else
        streak_end(&gauge->low);
}

bool speed_recheck_cycles(struct speed *speed, const struct gpu_identity *gpu, enum level level,
                          const struct speed *const *peers, int32_t peer_count) {
    const int32_t at = find_gauge(speed, CYCLES, level);
    if (at == speed->gauge_count || speed_slowness(speed)->rounds > 0)
        return false;
    check_cycles_against_peers(&speed->gauges[at], gpu, peers, peer_count);
    return speed->gauges[at].low.rounds > 0;
}

bool speed_keeps_up(const struct gpu_identity *gpu, const struct round *round, const char *name,
                    double usual) {
    const struct measurements *measurements = &round->measurements;
    for (int32_t i = 0; i < measurements->rate_count; i++)
        if (strcmp(measurements->rates[i].name, name) == 0)
            return measurements->rates[i].per_second >= LOW_BANDWIDTH_SHARE * usual;
    const double factor = median_cycles(measurements) / usual;
    return strcmp(name, CYCLES) == 0 && factor > 0 && !is_slow_by_cycles(gpu, factor);
}

static void check_coverage(struct speed *speed, const struct round *round) {
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        const struct probe_report *report = &round->probes[probe];
        if (report->result == RESULT_PASS && report->units_covered != UNKNOWN &&
            report->units_covered < round->device.units) {
            streak_extend(&speed->uncovered, "%s reached only %d of %d units",
                          name_of(&probe_names, (int)probe), report->units_covered,
                          round->device.units);
            return;
        }
    }
    if (round->measurements.units_confused)
        streak_extend(&speed->uncovered,
                      "its units cannot be told apart, so nothing shows that each was reached");
    else
        streak_end(&speed->uncovered);
}

void speed_add_round(struct speed *speed, const struct gpu_identity *gpu, const struct round *round,
                     const struct speed *const *peers, int32_t peer_count) {
    check_unit_cycles(speed, &round->measurements);
    check_bandwidths(speed, round, peers, peer_count);
    check_coverage(speed, round);

    struct gauge *cycles = find_or_add_gauge(speed, CYCLES, round->plan.level);
    if (cycles) {
        cycles->latest = median_cycles(&round->measurements);
        check_cycles_against_peers(cycles, gpu, peers, peer_count);
    }
}

void speed_add_burn(struct speed *speed, const struct round *round) {
    for (int i = 0; i < ROUNDS_TO_DEGRADE; i++) {
        check_unit_cycles(speed, &round->measurements);
        check_coverage(speed, round);
    }
}

void speed_declare_slow(struct speed *speed, const char *message) {
    speed->slow_unit_streak.rounds = ROUNDS_TO_DEGRADE;
    TEXT_SET(speed->slow_unit_streak.message, message);
}

const struct streak *speed_slowness(const struct speed *speed) {
    const struct streak *longest = &speed->slow_unit_streak;
    for (int32_t at = 0; at < speed->gauge_count; at++)
        if (speed->gauges[at].low.rounds > longest->rounds)
            longest = &speed->gauges[at].low;
    return longest;
}

static bool is_undecided(const struct streak *streak) {
    return streak->rounds > 0 && streak->rounds < ROUNDS_TO_DEGRADE;
}

bool speed_is_undecided(const struct speed *speed) {
    return is_undecided(speed_slowness(speed)) || is_undecided(&speed->uncovered);
}
