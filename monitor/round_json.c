#include "monitor/round_json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "monitor/json_build.h"
#include "monitor/phrase.h"

static json_t *probes_to_json(const struct round *round) {
    json_t *probes = json_array();
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        if (!(round->plan.probes & PROBE_BIT(probe)))
            continue;
        struct probe_report report = round->probes[probe];
        report.result = round_probe_result(round, probe);
        if (!(round->reported & PROBE_BIT(probe)))
            TEXT_SET(report.message,
                     report.result == RESULT_SKIPPED ? "the round ended first" : round->message);
        json_t *json = record_to_json(&probe_report_record, &report);
        if (report.result != RESULT_FAIL)
            json_object_set_new(json, "evidence", json_null());
        if (!report.stray)
            json_object_del(json, "stray");
        if (report.planted_unit == UNKNOWN) {
            json_object_del(json, "planted_unit");
            json_object_del(json, "planted_lane");
        }
        probes = json_appended(probes, json);
    }
    return probes;
}

static json_t *units_to_json(const struct round *round) {
    const struct measurements *measurements = &round->measurements;
    const int64_t threshold = round->plan.beside_job ? NEVER : slow_unit_threshold(measurements);
    json_t *units = json_array();
    for (int32_t i = 0; i < measurements->unit_count; i++) {
        const struct unit_report *unit = &measurements->units[i];
        units =
            json_appended(units, json_merged(record_to_json(&unit_report_record, unit),
                                             json_pack("{sb}", "slow", unit->cycles > threshold)));
    }
    return units;
}

json_t *rates_to_json(const struct rate *rates, int32_t count, bool only_bytes) {
    json_t *object = json_object();
    for (const struct rate *rate = rates; rate < rates + count; rate++)
        if (isfinite(rate->per_second) && (!only_bytes || rate->unit == RATE_BYTES))
            object = json_merged(object, json_pack("{sf}", rate->name, rate->per_second));
    return object;
}

// These three keys are always present, as null if not measured, because clients of the first
// release rely on them.
static json_t *bandwidths_to_json(const struct measurements *measurements) {
    return json_merged(json_pack("{sn sn sn}", "memory", "to_device", "to_host"),
                       rates_to_json(measurements->rates, measurements->rate_count, true));
}

json_t *round_to_json(const struct round *round, const struct strike *strike) {
    // clang-format off
    return json_pack("{so ss so ss ss? so so so so so}",
        "started", time_to_json(round->started.wall),
        "level", name_of(&level_names, (int)round->plan.level),
        "seed", count_to_json(round->plan.seed),
        "outcome", name_of(&outcome_names, (int)round_outcome(round)),
        "message", strike ? strike->message : unless_empty(round->message),
        "seconds", round->duration < 0 ? json_null() : json_real(in_seconds(round->duration)),
        "probes", probes_to_json(round),
        "units", units_to_json(round),
        "bandwidths", bandwidths_to_json(&round->measurements),
        "rates", rates_to_json(round->measurements.rates, round->measurements.rate_count, false));
    // clang-format on
}

// Writes a space, `flag`, a space, and `key` joined to `value`. The last two are quoted for a shell
// if `value` needs it.
static void write_argument(FILE *command, const char *flag, const char *key, const char *value) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+,./:=@-";
    const char *quote = value[strspn(value, plain)] ? "'" : "";
    fprintf(command, " %s %s%s", flag, quote, key);
    for (; *value; value++) {
        if (*value == '\'')
            fputs("'\\'", command);
        fputc(*value, command);
    }
    fputs(quote, command);
}

// Returns the command line that repeats the test in which the GPU failed, as recorded in `strike`.
static json_t *replay_to_json(const struct settings *settings, const struct gpu_identity *gpu,
                              const struct strike *strike) {
    CLEANUP(freep) char *text = NULL;
    size_t length = 0;
    FILE *command = open_memstream(&text, &length);
    if (!command)
        return NULL;
    // A fault found in a burn (a long stress test) may show only on a hot GPU, so repeat the whole
    // burn and not just its seed.
    const bool in_round = strike->seed != UNKNOWN && !(strike->burn.seconds > 0);
    fputs(in_round ? "gpuvet run" : "gpuvet burn", command);

    if (strcmp(strike->probe, LINKS_PROBE) != 0)
        write_argument(command, "--gpu", "", gpu->id);
    if (strike->burn.seconds > 0)
        write_argument(command, "--for", "", phrase_duration(strike->burn.seconds).text);
    if (in_round && *strike->probe)
        write_argument(command, "--probe", "", strike->probe);
    if (in_round)
        fprintf(command, " --level %s --seed %" PRId64, name_of(&level_names, (int)strike->level),
                strike->seed);
    if (gpu->platform == PLATFORM_SIM)
        write_argument(command, "--set", "gpus.platform=", "sim");
    if (gpu->platform == PLATFORM_SIM && *settings->sim_node)
        write_argument(command, "--set", "sim.node=", settings->sim_node);
    if (gpu->platform != PLATFORM_SIM && strcmp(settings->sysfs, "/sys") != 0)
        write_argument(command, "--set", "gpus.sysfs=", settings->sysfs);
    if (fclose(command) != 0)
        return NULL;
    json_t *replay = json_stringn(text, length);
    // json_stringn fails if a path in the command is not valid UTF-8.
    return replay ? replay : json_null();
}

json_t *evidence_to_json(const struct node *node, const struct gpu *gpu,
                         const struct strike *strike) {
    if (!strike)
        return json_null();
    // clang-format off
    return json_merged(record_to_json(&evidence_record, &strike->evidence), json_pack("{ss? so so so* so}",
        "probe", unless_empty(strike->probe),
        "seed", count_to_json(strike->seed),
        "units_wrong", count_to_json(strike->units_wrong),
        "burn", strike->burn.seconds > 0 ? record_to_json(&burn_origin_record, &strike->burn) : NULL,
        "replay", replay_to_json(&node->settings, &gpu->identity, strike)));
    // clang-format on
}
