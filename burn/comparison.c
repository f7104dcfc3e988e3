#include "burn/comparison.h"

#include <math.h>

#include "burn/link_test.h"

// The GPUs that completed the burn.
struct finishers {
    struct throughput throughputs[MAX_KNOWN_GPUS]; // those whose links were all tested come first
    struct gpu *gpus[MAX_KNOWN_GPUS];
    int32_t count, tested_count;
};

static void add_finishers(const struct burn *burn, bool all_links_tested,
                          struct finishers *finishers) {
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (state->stage != STAGE_DONE || state->all_links_tested != all_links_tested)
            continue;
        finishers->gpus[finishers->count] = gpu;
        finishers->throughputs[finishers->count++] =
            (struct throughput){gpu->identity, gpu->presence.telemetry.readings,
                                state->stats.cycles, stats_rates_to_json(&state->stats)};
        finishers->tested_count += all_links_tested;
    }
}

static void compare_gpus(const struct baseline *baseline, const struct finishers *finishers) {
    char message[MESSAGE_SIZE];
    for (int32_t i = 0; i < finishers->count; i++) {
        const struct throughput *throughput = &finishers->throughputs[i];
        if (throughput_is_slow(throughput, finishers->throughputs, finishers->count,
                               "the node's other GPUs", message) ||
            (baseline && throughput_is_slow(throughput, baseline->gpus, baseline->gpu_count,
                                            "the GPUs in --expect", message)))
            speed_declare_slow(&finishers->gpus[i]->health.speed, message);
    }
}

static void declare_link_slow(const struct burn *burn, struct gpu *gpu, const struct link *link) {
    const struct baseline *baseline = burn->options.baseline;
    double usual[2];
    for (int by_kernels = 0; by_kernels < 2; by_kernels++)
        usual[by_kernels] =
            fmax(links_typical_rate(&burn->links, link, by_kernels),
                 baseline ? links_typical_rate(&baseline->links, link, by_kernels) : NAN);
    const bool by_kernels = !is_slow_by_rate(link->bytes_per_second, usual[false]);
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
    compare_gpus(baseline, &finishers);
    compare_links(burn);
    if (baseline)
        baseline_find_missing(baseline, burn->node, finishers.throughputs, finishers.tested_count,
                              &burn->links, burn->node->missing_hardware);
    for (int32_t i = 0; i < finishers.count; i++)
        json_decref(finishers.throughputs[i].rates);
}
