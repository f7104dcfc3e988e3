#include "monitor/status.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { STATUS_SCHEMA = 1 };

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static json_t *count_to_json(int64_t count) {
    return count < 0 ? json_null() : json_integer(count);
}

// Takes both references, and gives `object` with the members of `more`.
static json_t *merged(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

// Takes both references, and gives `list` with `element` at its end.
static json_t *appended(json_t *list, json_t *element) {
    if (json_array_append_new(list, element) == 0)
        return list;
    json_decref(list);
    return NULL;
}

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
        probes = appended(probes, json);
    }
    return probes;
}

static json_t *units_to_json(const struct round *round) {
    const struct measurements *measurements = &round->measurements;
    const int64_t threshold = round->plan.beside_job ? NEVER : slow_unit_threshold(measurements);
    json_t *units = json_array();
    for (int32_t i = 0; i < measurements->unit_count; i++) {
        const struct unit_report *unit = &measurements->units[i];
        units = appended(units, merged(record_to_json(&unit_report_record, unit),
                                       json_pack("{sb}", "slow", unit->cycles > threshold)));
    }
    return units;
}

static json_t *rates_to_json(const struct rate *rates, int32_t count, bool only_bytes) {
    json_t *object = json_object();
    for (const struct rate *rate = rates; rate < rates + count; rate++)
        if (isfinite(rate->per_second) && (!only_bytes || rate->unit == RATE_BYTES))
            object = merged(object, json_pack("{sf}", rate->name, rate->per_second));
    return object;
}

// The first release promised these three keys, measured or not.
static json_t *bandwidths_to_json(const struct measurements *measurements) {
    return merged(json_pack("{sn sn sn}", "memory", "to_device", "to_host"),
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

static json_t *replay_to_json(const struct settings *settings, const struct gpu_identity *gpu,
                              const struct strike *strike) {
    CLEANUP(freep) char *text = NULL;
    size_t length = 0;
    FILE *command = open_memstream(&text, &length);
    if (!command)
        return NULL;
    const bool in_round = strike->seed != UNKNOWN;
    fputs(in_round ? "gpuvet run" : "gpuvet burn", command);
    if (strcmp(strike->probe, LINKS_PROBE) != 0)
        write_argument(command, "--gpu", "", gpu->id);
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
    return replay ? replay : json_null(); // a path need not be UTF-8
}

json_t *evidence_to_json(const struct node *node, const struct gpu *gpu,
                         const struct strike *strike) {
    if (!strike)
        return json_null();
    // clang-format off
    return merged(record_to_json(&evidence_record, &strike->evidence), json_pack("{ss? so so so}",
        "probe", unless_empty(strike->probe),
        "seed", count_to_json(strike->seed),
        "units_wrong", count_to_json(strike->units_wrong),
        "replay", replay_to_json(&node->settings, &gpu->identity, strike)));
    // clang-format on
}

json_t *verdict_to_json(const struct verdict *verdict) {
    // clang-format off
    return json_pack("{ss ss ss ss}",
        "state", name_of(&verdict_state_names, (int)reason_state(verdict->reason)),
        "reason", name_of(&verdict_reason_names, (int)verdict->reason),
        "message", verdict->message,
        "action", name_of(&verdict_action_names, (int)verdict->action));
    // clang-format on
}

json_t *finding_to_json(const struct node *node, const struct gpu *gpu,
                        const struct finding *finding) {
    const struct verdict verdict = finding_verdict(finding, node->settings.ignore);
    const struct strike *strike =
        gpu ? strikes_find_cause(&gpu->health.strikes, finding->kind) : NULL;
    // clang-format off
    return merged(json_pack("{ss}", "kind", name_of(&finding_kind_names, (int)finding->kind)),
        merged(verdict_to_json(&verdict), json_pack("{so so}",
            "since", time_to_json(finding->since),
            "evidence", evidence_to_json(node, gpu, strike))));
    // clang-format on
}

// One that waits for the disk is not yet shown, and the verdict does not yet follow it.
static json_t *findings_to_json(const struct node *node, const struct gpu *gpu) {
    json_t *list = json_array();
    FOR_EACH_FINDING (finding, gpu ? &gpu->health.findings : &node->findings)
        if (finding->announced)
            list = appended(list, finding_to_json(node, gpu, finding));
    return list;
}

static json_t *telemetry_to_json(const struct telemetry *telemetry) {
    json_t *events = json_array();
    for (int32_t i = 0; i < telemetry->event_count; i++) {
        json_t *event = record_to_json(&driver_event_record, &telemetry->events[i]);
        json_object_del(event, "last_at");
        events = appended(events, event);
    }
    return merged(record_to_json(&readings_record, &telemetry->readings),
                  json_pack("{so}", "events", events));
}

static json_t *totals_to_json(const struct names *names, const int64_t *totals) {
    json_auto_t *object = json_object();
    for (int i = 0; i < names->count; i++)
        if (json_object_set_new(object, name_of(names, i), json_integer(totals[i])) < 0)
            return NULL;
    return TAKE(object);
}

static json_t *inspection_to_json(const struct gpu *gpu) {
    json_t *identity = record_to_json(&gpu_identity_record, &gpu->identity);
    json_object_del(identity, "selector");
    // clang-format off
    return merged(identity, json_pack("{ss? sb ss? ss? so so}",
        "runtime", unless_empty(gpu->presence.runtime),
        "busy", gpu_is_busy(gpu),
        "access", gpu->presence.inspected ? name_of(&gpu_access_names, (int)gpu->presence.access) : NULL,
        "access_message", unless_empty(gpu->presence.message),
        "last_inspection", time_to_json(gpu->presence.inspected_at),
        "telemetry", telemetry_to_json(&gpu->presence.telemetry)));
    // clang-format on
}

static json_t *holds_to_json(const struct holds *holds) {
    json_t *owners = json_array(), *details = json_array();
    for (const struct hold *hold = holds->list; hold < holds->list + holds->count; hold++) {
        owners = appended(owners, json_string(hold->owner));
        details = appended(details, json_pack("{ss so}", "owner", hold->owner, "since",
                                              time_to_json(hold->since)));
    }
    return json_pack("{so so}", "holds", owners, "hold_details", details);
}

static json_t *full_round_to_json(const struct round_totals *totals) {
    if (totals->full_round_started == UNKNOWN)
        return json_null();
    return json_pack("{so so}", "started", time_to_json(totals->full_round_started), "rates",
                     rates_to_json(totals->full_rates, totals->full_rate_count, false));
}

// A clock that has since been set back must not make a pass look younger than it is.
static json_t *pass_time_to_json(struct moment pass, struct moment now) {
    const int64_t by_its_age = now.wall - (now.steady - pass.steady);
    return time_to_json(pass.wall - SECOND > by_its_age ? by_its_age : pass.wall);
}

static json_t *health_to_json(const struct node *node, const struct gpu *gpu, struct moment now) {
    const struct health_record *health = &gpu->health;
    const struct round_totals *totals = &gpu->totals;
    json_t *json =
        merged(verdict_to_json(&gpu->published.verdict), holds_to_json(&gpu->schedule.holds));
    // clang-format off
    return merged(json, json_pack("{so so so sb sb si so sO? so so so sI}",
        "since", time_to_json(gpu->published.since),
        "last_pass", pass_time_to_json(health->last_pass, now),
        "findings", findings_to_json(node, gpu),
        "owes_round", health_wants_retest(health),
        "hang_unresolved", gpu_may_be_hung(gpu),
        "strikes", health->strikes.count,
        "evidence", evidence_to_json(node, gpu, strikes_worst(&health->strikes)),
        "round", totals->last_round,
        "full_round", full_round_to_json(totals),
        "rounds_total", totals_to_json(&outcome_names, totals->rounds),
        "probe_failures_total", totals_to_json(&probe_names, totals->probe_failures),
        "results_checked_total", (json_int_t)totals->results_checked));
    // clang-format on
}

static json_t *pause_to_json(const struct pause *pause) {
    if (!pause->active)
        return json_null();
    const int64_t until =
        pause->duration == UNKNOWN ? UNKNOWN : time_after(pause->since.wall, pause->duration);
    return json_pack("{so so ss?}", "since", time_to_json(pause->since.wall), "until",
                     time_to_json(until), "reason", unless_empty(pause->reason));
}

static json_t *problems_to_json(const struct node *node) {
    json_t *problems = json_array();
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const struct driver_info *driver = &node->drivers[platform].info;
        if (node->settings.platforms[platform] && *driver->message &&
            driver->status != DRIVER_ABSENT)
            problems =
                appended(problems, json_sprintf("%s: %s", name_of(&platform_names, (int)platform),
                                                driver->message));
    }
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        if (*node->problems[problem])
            problems = appended(problems, json_string(node->problems[problem]));
    if (*node->settings.warning)
        problems = appended(problems, json_string(node->settings.warning));
    return problems;
}

static json_t *probe_set_to_json(probe_set probes) {
    json_t *names = json_array();
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (probes & PROBE_BIT(probe))
            names = appended(names, json_string(name_of(&probe_names, (int)probe)));
    return names;
}

// Takes the references to `verdict`, which holds the keys that say how the node is, and to `gpus`.
static json_t *document_of(const struct node *node, json_t *verdict, json_t *gpus,
                           struct moment now) {
    char host[sizeof node->settings.node_name];
    TEXT_SET(host, node->settings.node_name);
    json_t *head = json_pack("{si ss ss so sb}", "schema", STATUS_SCHEMA, "version", GPUVET_VERSION,
                             "host", host, "time", time_to_json(now.wall), "simulated",
                             node->settings.platforms[PLATFORM_SIM]);
    bool journal_unread = false;
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        journal_unread |= node->settings.platforms[platform] &&
                          node->drivers[platform].info.status == DRIVER_READY &&
                          node->drivers[platform].info.journal_unread;
    return merged(merged(head, verdict),
                  json_pack("{sb so so}", "journal_unread", journal_unread, "problems",
                            problems_to_json(node), "gpus", gpus));
}

json_t *inventory_to_json(const struct node *node, struct moment now) {
    json_t *gpus = json_array();
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_watched(node, gpu))
            gpus = appended(gpus, inspection_to_json(gpu));
    return document_of(node, json_object(), gpus, now);
}

json_t *status_for_ticket(const struct node *node, const struct gpu_names *names, int64_t ticket,
                          struct moment now) {
    json_t *gpus = json_array();
    FOR_EACH_GPU (gpu, node) {
        if (!gpu_is_watched(node, gpu))
            continue;
        json_t *json = merged(inspection_to_json(gpu), health_to_json(node, gpu, now));
        if (names && gpu_is_among(names, gpu))
            json = merged(json, json_pack("{sb}", "fresh", gpu->schedule.tickets.probed >= ticket));
        gpus = appended(gpus, json);
    }
    json_t *verdict = merged(verdict_to_json(&node->verdict),
                             json_pack("{so so so}", "findings", findings_to_json(node, NULL),
                                       "disabled_probes", probe_set_to_json(node->settings.disable),
                                       "paused", pause_to_json(&node->pause)));
    return document_of(node, verdict, gpus, now);
}

json_t *status_to_json(const struct node *node, struct moment now) {
    return status_for_ticket(node, NULL, 0, now);
}
