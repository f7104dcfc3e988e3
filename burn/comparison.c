#include "burn/comparison.h"

#include <math.h>

#include "burn/differences.h"
#include "burn/link_test.h"

// No GPU works at such a clock unless its power cap holds it there, or something is wrong.
static const double LOWEST_WORKING_HERTZ = 400e6;

// The GPUs that completed the burn.
struct finishers {
    struct throughput throughputs[MAX_KNOWN_GPUS]; // those whose links were all tested come first
    struct gpu *gpus[MAX_KNOWN_GPUS];
    int32_t count, tested_count;
};

// The GPU's rates, less those that depend on more than the GPU. A new reference.
static json_t *comparable_rates(const struct burn_state *state) {
    json_t *rates = state->beside_job ? json_object() : stats_rates_to_json(&state->stats);
    if (state->host_rates_vary) {
        json_object_del(rates, "to_device");
        json_object_del(rates, "to_host");
    }
    return rates;
}

static void add_finishers(const struct burn *burn, bool all_links_tested,
                          struct finishers *finishers) {
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (state->stage != STAGE_DONE || state->all_links_tested != all_links_tested)
            continue;
        finishers->gpus[finishers->count] = gpu;
        finishers->throughputs[finishers->count++] =
            (struct throughput){gpu->identity, gpu->presence.telemetry.readings,
                                state->stats.cycles, .rates = comparable_rates(state)};
        finishers->tested_count += all_links_tested;
    }
}

// A fault that slows all GPUs alike shows in no comparison among them.
static bool clock_stayed_low(const struct burn_stats *stats, const struct readings *readings,
                             char message[MESSAGE_SIZE]) {
    double clocks[MAX_SAMPLES], watts = NAN;
    size_t count = 0;
    for (const struct sample *sample = stats->samples;
         sample < stats->samples + stats->sample_count; sample++) {
        watts = fmax(watts, sample->power_watts);
        if ((sample->operations_per_second > 0 || sample->bytes_per_second > 0) &&
            sample->phase != BURN_STEPS && sample->clock_hertz > 0)
            clocks[count++] = sample->clock_hertz;
    }
    // The upper of the two middle ones, since the first sample may be from before the clock rose.
    const double clock = isnan(median_of(clocks, count)) ? NAN : clocks[count / 2];
    text_format(message, MESSAGE_SIZE, "its clock stayed at %.0f MHz under load", clock / 1e6);
    if (watts > 0 && readings->power_limit_watts > 0)
        text_append(message, MESSAGE_SIZE, ", though it drew at most %.0f of %.0f W", watts,
                    readings->power_limit_watts);
    return clock < LOWEST_WORKING_HERTZ && !(watts > 0.8 * readings->power_limit_watts);
}

static void compare_gpus(struct burn *burn, const struct finishers *finishers) {
    const struct baseline *baseline = burn->options.baseline;
    const struct peers own = {finishers->throughputs, finishers->count, false};
    const struct peers expected =
        baseline ? (struct peers){baseline->gpus, baseline->gpu_count, true} : own;
    char message[MESSAGE_SIZE];
    burn->not_compared = json_array();
    for (int32_t i = 0; i < finishers->count; i++) {
        const struct throughput *throughput = &finishers->throughputs[i];
        const char *id = throughput->identity.id;
        const struct burn_state *state = burn_state_find(burn, id);
        if (clock_stayed_low(&state->stats, &throughput->readings, message) ||
            throughput_is_slow(throughput, own, message) ||
            throughput_is_slow(throughput, expected, message))
            speed_declare_slow(&finishers->gpus[i]->health.speed, message);
        if (throughput_list_uncompared(throughput, expected, message))
            remark_add(burn->not_compared, id, "rates", "%s: %s",
                       baseline ? "rates that this burn or the record lacks"
                                : "rates with no peer of the same model, power limit and slot",
                       message);
        if (state->beside_job || state->host_rates_vary)
            remark_add(burn->not_compared, id, "rates", "%s",
                       state->beside_job
                           ? "all rates, since a job had another partition of the card"
                           : "copies with the host, since the NUMA policy was refused");
    }
}

static void declare_link_slow(const struct burn *burn, struct gpu *gpu, const struct link *link) {
    const struct baseline *baseline = burn->options.baseline;
    double usual[2];
    for (int by_kernels = 0; by_kernels < 2; by_kernels++)
        usual[by_kernels] =
            fmax(links_typical_rate(&burn->links, link, by_kernels),
                 baseline ? links_typical_rate(&baseline->links, link, by_kernels) : NAN);
    const bool by_kernels =
        link->rate_varies || !is_slow_by_rate(link->bytes_per_second, usual[false]);
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "the link from %s to %s carries %.3g GB/s%s, against %.3g for its kind",
                link->from, link->to,
                (by_kernels ? link->kernel_bytes_per_second : link->bytes_per_second) / 1e9,
                by_kernels ? " for kernels" : "", usual[by_kernels] / 1e9);
    speed_declare_slow(&gpu->health.speed, message);
}

static void compare_links(struct burn *burn) {
    links_mark_slow(&burn->links, &burn->links);
    if (burn->options.baseline)
        links_mark_slow(&burn->links, &burn->options.baseline->links);
    link_test_assign_blame(burn, LINK_BIT(LINK_SLOW));
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->end.blamed_for)
            declare_link_slow(burn, gpu, state->end.blamed_for);
}

void burn_compare_results(struct burn *burn, struct moment now) {
    const struct baseline *baseline = burn->options.baseline;
    struct finishers finishers = {.count = 0};
    add_finishers(burn, true, &finishers);
    add_finishers(burn, false, &finishers);

    link_test_fail_gpus(burn, now);
    compare_gpus(burn, &finishers);
    compare_links(burn);
    if (baseline)
        baseline_find_missing(baseline, burn->node, finishers.throughputs, finishers.tested_count,
                              &burn->links, burn->node->missing_hardware);
    for (int32_t i = 0; i < finishers.count; i++)
        json_decref(finishers.throughputs[i].rates);
}
