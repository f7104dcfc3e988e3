#include "monitor/schedule/totals.h"

#include <string.h>

#include "monitor/status.h"

static void add_to_totals(struct round_totals *totals, const struct round *round) {
    const probe_set failures = round_probes_with(round, RESULT_FAIL) |
                               round_probes_with(round, RESULT_TIMEOUT) |
                               round_probes_with(round, RESULT_ERROR);
    totals->rounds[round_outcome(round)]++;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        totals->probe_failures[probe] += (failures & PROBE_BIT(probe)) != 0;
        totals->results_checked =
            time_after(totals->results_checked, max64(round->probes[probe].results_checked, 0));
    }
    if (round_outcome(round) == OUTCOME_PASS && round_is_full_and_alone(round)) {
        totals->full_round_started = round->started.wall;
        totals->full_rate_count = round->measurements.rate_count;
        memcpy(totals->full_rates, round->measurements.rates, sizeof totals->full_rates);
    }
}

void gpu_record_round(struct node *node, struct gpu *gpu, const struct strike *strike,
                      struct moment now) {
    const struct round *round = &gpu->round;
    const enum outcome outcome = round_outcome(round);
    struct round_totals *totals = &gpu->totals;
    node->last_change = now;
    add_to_totals(totals, round);

    json_auto_t *json = round_to_json(round, strike);
    json_auto_t *evidence = strike ? evidence_to_json(node, gpu, strike) : NULL;
    // A round that never reached the GPU, or was interrupted, does not replace the last result.
    const bool keep_previous = outcome == OUTCOME_INTERRUPTED
                                   ? totals->last_round != NULL
                                   : outcome == OUTCOME_SKIPPED && !round->has_device;
    if (!keep_previous) {
        json_decref(totals->last_round);
        totals->last_round = json_incref(json);
        totals->last_round_started = round->started.wall;
    }
    if (node->observer.round && json)
        node->observer.round(node->observer.context, gpu, json, evidence);
}
