#include "common/job_report.h"

#include <errno.h>

DEFINE_NAMES(job_result_names, "partial", "pass", "wrong");

// clang-format off
DEFINE_RECORD(job_report_record, struct job_report,
    FIELD(struct job_report, result, FIELD_ENUM, .names = &job_result_names),
    FIELD(struct job_report, checks, FIELD_COUNT),
    FIELD(struct job_report, gpu, FIELD_TEXT),
    FIELD(struct job_report, uuid, FIELD_TEXT),
    FIELD(struct job_report, partition_unknown, FIELD_BOOL),
    FIELD(struct job_report, units, FIELD_COUNT),
    FIELD(struct job_report, probe, FIELD_TEXT),
    FIELD(struct job_report, seed, FIELD_COUNT),
    FIELD(struct job_report, units_wrong, FIELD_COUNT),
    FIELD(struct job_report, repeated, FIELD_BOOL),
    FIELD(struct job_report, evidence, FIELD_RECORD, .record = &evidence_record));
// clang-format on

size_t job_report_format(const struct job_report *report, char datagram[MAX_JOB_REPORT_BYTES]) {
    json_auto_t *json = record_to_json(&job_report_record, report);
    const size_t length = json_dumpb(json, datagram, MAX_JOB_REPORT_BYTES, JSON_COMPACT);
    return length <= MAX_JOB_REPORT_BYTES ? length : 0;
}

static bool is_complete(const struct job_report *report) {
    return *report->gpu && report->checks >= 1 && report->checks <= MAX_JOB_REPORT_CHECKS &&
           (report->result != JOB_WRONG ||
            (*report->probe && report->seed != UNKNOWN && report->seed < SEED_LIMIT));
}

int job_report_parse(const char *datagram, size_t length, struct job_report *report) {
    if (length > MAX_JOB_REPORT_BYTES)
        return -EBADMSG;
    json_auto_t *json = json_loadb(datagram, length, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *defaults = json_pack("{s{}}", "evidence");
    json_object_update_missing(json, defaults);
    return record_from_json(&job_report_record, json, report) == 0 && is_complete(report)
               ? 0
               : -EBADMSG;
}
