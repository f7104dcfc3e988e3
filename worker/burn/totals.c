#include "worker/burn/totals.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

// Among thousands of slices, one may miss a unit by chance. Coverage is lowered only after this
// many in a row do.
enum { SHORT_SLICE_LIMIT = 3 };

void totals_init(struct totals *totals) {
    *totals = (struct totals){.progress.phase_count = BURN_PHASE_COUNT};
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        struct probe_report *report = &totals->reports[id];
        record_init(&probe_report_record, report);
        report->probe = id;
        report->cases = report->results_checked = 0;
        report->seconds = report->gpu_seconds = 0;
        TEXT_SET(report->message, "the burn ended first");
    }
}

static int32_t update_units_covered(int32_t *short_slices, int32_t so_far, int32_t units) {
    if (units == UNKNOWN || *short_slices == SHORT_SLICE_LIMIT)
        return so_far;
    *short_slices = units < so_far ? *short_slices + 1 : 0;
    return *short_slices == SHORT_SLICE_LIMIT ? units : MAX(so_far, units);
}

void totals_add_report(struct totals *totals, enum burn_phase phase,
                       const struct probe_report *report) {
    struct probe_report *sum = &totals->reports[report->probe];
    const struct probe_report before = *sum;
    int64_t *in_phase = &totals->progress.phases[phase].results_checked;
    *in_phase = burn_add_results(*in_phase, report->results_checked);
    if (before.result != RESULT_FAIL)
        *sum = *report;
    sum->cases = before.cases + report->cases;
    sum->results_checked = burn_add_results(before.results_checked, report->results_checked);
    sum->seconds = before.seconds + fmax(report->seconds, 0);
    sum->gpu_seconds = before.gpu_seconds + fmax(report->gpu_seconds, 0);
    sum->units_covered = update_units_covered(&totals->short_slices[report->probe],
                                              before.units_covered, report->units_covered);
}

// Adds a slice's rate to the mean of that name. If the heat phase measures the same rate as another
// phase, only the heat phase counts, since its load is sustained.
static void add_rate(struct totals *totals, const struct rate *rate, bool from_heat,
                     double seconds) {
    struct burn_progress *progress = &totals->progress;
    int32_t at = 0;
    while (at < progress->rate_count && strcmp(progress->rates[at].name, rate->name) != 0)
        at++;
    if (at == MAX_RATES || (totals->from_heat[at] && !from_heat) || !(seconds > 0))
        return;
    struct rate *mean = &progress->rates[at];
    if (at == progress->rate_count || totals->from_heat[at] != from_heat) {
        *mean = *rate;
        mean->amount = totals->rate_seconds[at] = 0;
    }
    progress->rate_count += at == progress->rate_count;
    totals->from_heat[at] = from_heat;
    totals->rate_seconds[at] += seconds;
    mean->amount += rate->amount;
    mean->per_second = mean->amount / totals->rate_seconds[at];
}

void totals_add_slice(struct totals *totals, enum burn_phase phase,
                      const struct measurements *slice, double seconds, double gpu_seconds) {
    struct phase_totals *sum = &totals->progress.phases[phase];
    sum->seconds += seconds;
    sum->gpu_seconds += gpu_seconds;
    for (const struct rate *rate = slice->rates; rate < slice->rates + slice->rate_count; rate++) {
        *(rate->unit == RATE_BYTES ? &sum->bytes : &sum->operations) += rate->amount;
        if (phase == BURN_HEAT)
            add_rate(totals, rate, true, gpu_seconds);
        else if (phase > BURN_ROUND && phase < BURN_HEAT)
            add_rate(totals, rate, false, rate->amount / rate->per_second);
    }
}
