#include "common/burn.h"

DEFINE_NAMES(burn_phase_names, "round", "memory", "arithmetic", "matrix", "heat", "heat_and_memory",
             "steps");
DEFINE_NAMES(link_result_names, "fail", "timeout", "error", "slow", "interrupted", "unsupported",
             "pass");

// clang-format off
DEFINE_RECORD(phase_totals_record, struct phase_totals,
    FIELD(struct phase_totals, seconds, FIELD_REAL),
    FIELD(struct phase_totals, gpu_seconds, FIELD_REAL),
    FIELD(struct phase_totals, results_checked, FIELD_COUNT),
    FIELD(struct phase_totals, operations, FIELD_REAL),
    FIELD(struct phase_totals, bytes, FIELD_REAL));

DEFINE_RECORD(burn_progress_record, struct burn_progress,
    FIELD(struct burn_progress, phase, FIELD_ENUM, .names = &burn_phase_names),
    FIELD(struct burn_progress, level, FIELD_ENUM, .names = &level_names),
    FIELD(struct burn_progress, seed, FIELD_COUNT),
    LIST_FIELD(struct burn_progress, phases, phase_count, phase_totals_record),
    LIST_FIELD(struct burn_progress, rates, rate_count, rate_record),
    FIELD(struct burn_progress, memory_tested_bytes, FIELD_COUNT),
    FIELD(struct burn_progress, planted, FIELD_TEXT));

DEFINE_RECORD(link_record, struct link,
    FIELD(struct link, from, FIELD_TEXT),
    FIELD(struct link, to, FIELD_TEXT),
    FIELD(struct link, result, FIELD_ENUM, .names = &link_result_names),
    FIELD(struct link, kind, FIELD_TEXT),
    FIELD(struct link, bytes_per_second, FIELD_REAL),
    FIELD(struct link, kernel_bytes_per_second, FIELD_REAL),
    FIELD(struct link, rate_varies, FIELD_BOOL),
    FIELD(struct link, beside_job, FIELD_BOOL),
    FIELD(struct link, evidence, FIELD_RECORD, .record = &evidence_record));
// clang-format on

int64_t burn_add_results(int64_t sum, int64_t more) {
    return more <= 0 ? sum : __builtin_add_overflow(sum, more, &sum) ? INT64_MAX : sum;
}

struct phase_totals burn_totals(const struct burn_progress *progress) {
    struct phase_totals sum = {0};
    for (int32_t i = 0; i < progress->phase_count; i++) {
        const struct phase_totals *phase = &progress->phases[i];
        sum.seconds += phase->seconds;
        sum.gpu_seconds += phase->gpu_seconds;
        sum.results_checked = burn_add_results(sum.results_checked, phase->results_checked);
        sum.operations += phase->operations;
        sum.bytes += phase->bytes;
    }
    return sum;
}
