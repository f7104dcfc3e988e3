#include "http/metrics.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "monitor/settings.h"
#include "monitor/verdict.h"

struct metric_writer;

// One metric. `write` turns what is at `path`, in the node or in each GPU, into samples.
struct family {
    const char *name; // a counter if it ends in _total
    void (*write)(struct metric_writer *writer, json_t *value);
    const char *path; // keys with dots between them; empty for the node or the GPU itself
    const char *key;  // a label's name or a member's, as `write` needs
    const char *help;
};

struct metric_writer {
    FILE *out;
    const struct family *family;
    bool described;
    const char *gpu; // NULL for the node
};

struct label {
    const char *name;
    const char *value;
};

static json_t *value_at(const json_t *json, const char *path) {
    while (*path) {
        const size_t length = strcspn(path, ".");
        json = json_object_get(json, strndupa(path, length));
        path += length + (path[length] == '.');
    }
    return (json_t *)json;
}

static const char *text_at(const json_t *json, const char *path) {
    return json_string_value(value_at(json, path));
}

static double number_of(const json_t *value) {
    if (json_is_boolean(value))
        return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void write_label(FILE *out, char opening, struct label label) {
    fprintf(out, "%c%s=\"", opening, label.name);
    for (const char *c = label.value ? label.value : ""; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            fputc_unlocked('\\', out);
        fputc_unlocked(*c == '\n' ? 'n' : *c, out);
    }
    fputc_unlocked('"', out);
}

static void write_help_and_type(FILE *out, const struct family *family) {
    const char *suffix = strrchr(family->name, '_');
    fprintf(out, "# HELP gpuvet_%s %s.\n# TYPE gpuvet_%s %s\n", family->name, family->help,
            family->name, suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

// `labels` ends with one that has no name.
static void write_sample(struct metric_writer *writer, double value, const struct label *labels) {
    if (isnan(value))
        return;
    if (!writer->described)
        write_help_and_type(writer->out, writer->family);
    writer->described = true;

    fprintf(writer->out, "gpuvet_%s", writer->family->name);
    int count = 0;
    if (writer->gpu)
        write_label(writer->out, count++ ? ',' : '{', (struct label){"gpu_address", writer->gpu});
    for (; labels && labels->name; labels++)
        write_label(writer->out, count++ ? ',' : '{', *labels);
    fprintf(writer->out, "%s %.15g\n", count ? "}" : "", value);
}

#define LABELS(...) ((const struct label[]){__VA_ARGS__, {0}})

static void write_number(struct metric_writer *writer, json_t *value) {
    write_sample(writer, number_of(value), NULL);
}

static void write_is_set(struct metric_writer *writer, json_t *value) {
    write_sample(writer, value && !json_is_null(value), NULL);
}

static void write_length(struct metric_writer *writer, json_t *list) {
    write_sample(writer, (double)json_array_size(list), NULL);
}

static void write_number_or_zero(struct metric_writer *writer, json_t *value) {
    write_sample(writer, json_number_value(value), NULL);
}

static void write_label_value(struct metric_writer *writer, json_t *value) {
    if (json_is_string(value))
        write_sample(writer, 1, LABELS({writer->family->key, json_string_value(value)}));
}

static void write_label_values(struct metric_writer *writer, json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        write_label_value(writer, json_array_get(list, i));
}

static void write_states(struct metric_writer *writer, json_t *value) {
    const int current =
        json_is_string(value) ? name_find(&verdict_state_names, json_string_value(value)) : -1;
    for (int state = 0; state < verdict_state_names.count; state++)
        write_sample(writer, state == current,
                     LABELS({"state", name_of(&verdict_state_names, state)}));
}

static void write_members(struct metric_writer *writer, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        write_sample(writer, number_of(value), LABELS({writer->family->key, name}));
}

static void write_identity(struct metric_writer *writer, json_t *gpu) {
    char index[24] = "";
    if (json_is_integer(value_at(gpu, "index")))
        TEXT_FORMAT(index, "%lld", json_integer_value(value_at(gpu, "index")));
    write_sample(writer, 1,
                 LABELS({"index", index}, {"UUID", text_at(gpu, "uuid")},
                        {"serial_number", text_at(gpu, "serial")},
                        {"platform", text_at(gpu, "platform")}, {"model", text_at(gpu, "model")},
                        {"arch", text_at(gpu, "arch")}, {"driver", text_at(gpu, "driver")}));
}

// 1 for a pass, 0 for a failure, and NAN (no sample) for a probe that did not run.
static double success_of(const json_t *probe) {
    const char *text = text_at(probe, "result");
    const int result = text ? name_find(&probe_result_names, text) : -1;
    if (result < 0 || result == RESULT_SKIPPED || result == RESULT_UNSUPPORTED)
        return NAN;
    return result == RESULT_PASS;
}

// One sample for each probe that ran: its member `key`, or whether it passed if `key` is NULL.
static void write_probes(struct metric_writer *writer, json_t *list) {
    const char *member = writer->family->key;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *probe = json_array_get(list, i);
        const double success = success_of(probe);
        if (!isnan(success))
            write_sample(writer, member ? number_of(value_at(probe, member)) : success,
                         LABELS({"probe", text_at(probe, "name")}));
    }
}

static void write_flagged_unit_count(struct metric_writer *writer, json_t *units) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(units); i++)
        count += json_is_true(value_at(json_array_get(units, i), writer->family->key));
    if (json_array_size(units) > 0)
        write_sample(writer, count, NULL);
}

static void write_slowest_unit_ratio(struct metric_writer *writer, json_t *units) {
    double slowest = 0;
    double fastest = INFINITY;
    for (size_t i = 0; i < json_array_size(units); i++) {
        const double cycles = number_of(value_at(json_array_get(units, i), "cycles"));
        if (cycles > 0) {
            slowest = fmax(slowest, cycles);
            fastest = fmin(fastest, cycles);
        }
    }
    if (slowest > 0)
        write_sample(writer, slowest / fastest, NULL);
}

static void write_findings(struct metric_writer *writer, json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        write_label_value(writer, value_at(json_array_get(list, i), "kind"));
}

static void write_driver_events(struct metric_writer *writer, json_t *events) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        write_sample(
            writer, number_of(value_at(event, "count")),
            LABELS({"event", text_at(event, "name")}, {"severity", text_at(event, "severity")}));
    }
}

// clang-format off
static const struct family node_families[] = {
    {"build_info", write_label_value, "version", "version", "The version of gpuvet"},
    {"simulated", write_number, "simulated", NULL, "1 if the GPUs are simulated"},
    {"paused", write_is_set, "paused", NULL, "1 while an operator has paused all probing"},
    {"paused_since_timestamp_seconds", write_number, "unix_seconds.paused_since", NULL,
     "When the pause began"},
    {"problems", write_length, "problems", NULL,
     "Problems of the node or the daemon, such as a full disk"},
    {"job_reports_refused_total", write_members, "job_reports_refused_total", "cause",
     "Reports from jobs that did not count"},
    {"node_state", write_states, "state", NULL, "1 for the state of the node's worst GPU"},
    {"node_reason", write_label_value, "reason", "reason", "The reason for the node's state"},
    {"node_finding", write_findings, "findings", "kind",
     "1 for each open finding of the node itself"},
};

static const struct family gpu_families[] = {
    {"gpu_info", write_identity, "", NULL, "What the GPU is"},
    {"gpu_state", write_states, "state", NULL, "1 for the GPU's state"},
    {"gpu_reason", write_label_value, "reason", "reason", "The reason for the GPU's state"},
    {"gpu_action", write_label_value, "action", "action", "What to do about the GPU"},
    {"gpu_finding", write_findings, "findings", "kind", "1 for each open finding"},
    {"gpu_owes_round", write_number, "owes_round", NULL,
     "1 while a failure is closed, and the GPU has yet to pass its retest"},
    {"gpu_state_since_timestamp_seconds", write_number, "unix_seconds.since", NULL,
     "When the GPU came into its state"},
    {"gpu_last_pass_timestamp_seconds", write_number_or_zero, "unix_seconds.last_pass", NULL,
     "When the GPU last passed a round, or 0"},
    {"gpu_last_checked_timestamp_seconds", write_number_or_zero, "unix_seconds.last_checked", NULL,
     "When the GPU last passed a round or a job's own check, or 0"},
    {"gpu_job_checks_total", write_number, "job_checks.total", NULL,
     "Checks that jobs have run on the GPU and reported"},
    {"gpu_last_inspection_timestamp_seconds", write_number_or_zero,
     "unix_seconds.last_inspection", NULL,
     "When the driver was last asked about the GPU, or 0"},
    {"gpu_units", write_number, "units", NULL, "Compute units that the GPU has"},
    {"gpu_busy", write_number, "busy", NULL, "1 while a job has the GPU"},
    {"gpu_holds", write_length, "holds", NULL, "Owners that hold the GPU"},
    {"gpu_hold", write_label_values, "holds", "owner", "1 for each owner that holds the GPU"},
    {"gpu_strikes", write_number, "strikes", NULL, "Strikes that count against the GPU"},
    {"gpu_units_wrong", write_flagged_unit_count, "round.units", "wrong",
     "Units with a wrong result in the last round"},
    {"gpu_units_slow", write_flagged_unit_count, "round.units", "slow",
     "Slow units in the last round"},
    {"gpu_slowest_unit_ratio", write_slowest_unit_ratio, "round.units", NULL,
     "Cycles of the slowest unit over those of the fastest, for the same work"},
    {"gpu_bandwidth_bytes_per_second", write_members, "round.bandwidths", "path",
     "Bandwidth in the last round"},
    {"gpu_full_round_rate", write_members, "full_round.rates", "rate",
     "Bytes or operations a second in the last full round that passed on the idle GPU"},
    {"gpu_full_round_timestamp_seconds", write_number, "unix_seconds.full_round_started", NULL,
     "When that round began"},
    {"gpu_results_checked_total", write_number, "results_checked_total", NULL,
     "Results that probes have checked"},
    {"gpu_driver_events_total", write_driver_events, "telemetry.events", NULL,
     "Xids, resets and other events that the driver logged since boot"},
    {"rounds_total", write_members, "rounds_total", "outcome", "Rounds, by how they ended"},
    {"round_timestamp_seconds", write_number, "unix_seconds.round_started", NULL,
     "When the last round began"},
    {"round_duration_seconds", write_number, "round.seconds", NULL, "How long the last round took"},
    {"probe_success", write_probes, "round.probes", NULL,
     "1 if the probe passed in the last round"},
    {"probe_duration_seconds", write_probes, "round.probes", "seconds",
     "How long the probe took in the last round"},
    {"probe_gpu_duration_seconds", write_probes, "round.probes", "gpu_seconds",
     "The probe's time on the GPU in the last round"},
    {"probe_units_covered", write_probes, "round.probes", "units_covered",
     "Units that ran every case of the probe in the last round"},
    {"probe_failures_total", write_members, "probe_failures_total", "probe",
     "Rounds in which the probe did not pass"},
};

#define READING_FAMILY(name, help) {"gpu_" #name, write_number, "telemetry." #name, NULL, help},
static const struct family reading_families[] = {TELEMETRY_READINGS(READING_FAMILY)};
// clang-format on

DEFINE_NAMES(counted_readings, "gpu_ecc_corrected", "gpu_ecc_uncorrected", "gpu_ecc_deferred",
             "gpu_pcie_errors", "gpu_link_errors", "gpu_link_crc_errors", "gpu_link_recoveries",
             "gpu_link_errors_uncorrected");

static void write_node_family(FILE *out, const struct family *family, const json_t *document) {
    struct metric_writer writer = {.out = out, .family = family};
    family->write(&writer, value_at(document, family->path));
}

static void write_gpu_family(FILE *out, const struct family *family, const json_t *gpus) {
    struct metric_writer writer = {.out = out, .family = family};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        writer.gpu = text_at(gpu, "id");
        family->write(&writer, value_at(gpu, family->path));
    }
}

static void write_reading_family(FILE *out, struct family family, const json_t *gpus) {
    char name[64];
    TEXT_FORMAT(name, "%s%s", family.name,
                name_find(&counted_readings, family.name) >= 0 ? "_total" : "");
    family.name = name;
    write_gpu_family(out, &family, gpus);
}

char *metrics_render(const json_t *document) {
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const json_t *gpus = value_at(document, "gpus");
    for (size_t i = 0; i < ARRAY_SIZE(node_families); i++)
        write_node_family(out, &node_families[i], document);
    for (size_t i = 0; i < ARRAY_SIZE(gpu_families); i++)
        write_gpu_family(out, &gpu_families[i], gpus);
    for (size_t i = 0; i < ARRAY_SIZE(reading_families); i++)
        write_reading_family(out, reading_families[i], gpus);
    const bool failed = ferror(out);
    return fclose(out) != 0 || failed ? NULL : TAKE(text);
}
