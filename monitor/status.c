#include "monitor/status.h"

#include "monitor/advice.h"
#include "monitor/decide.h"
#include "monitor/findings/recovery.h"
#include "monitor/json_build.h"

enum { STATUS_SCHEMA = 1 };

json_t *verdict_to_json(const struct verdict *verdict) {
    // clang-format off
    return json_pack("{ss ss ss ss}",
        "state", name_of(&verdict_state_names, (int)reason_state(verdict->reason)),
        "reason", name_of(&verdict_reason_names, (int)verdict->reason),
        "message", verdict->message,
        "action", name_of(&verdict_action_names, (int)verdict->action));
    // clang-format on
}

// If a job's report of a wrong result is still unresolved, returns its details and the sender's
// user id. Otherwise returns JSON null.
static json_t *job_evidence_to_json(const struct node *node, const struct gpu *gpu) {
    const struct job_checks *checks = &gpu->health.job_checks;
    const struct strike *wrong = job_checks_find_wrong(checks, &gpu->health.findings);
    return wrong ? json_merged(evidence_to_json(node, gpu, wrong),
                               json_pack("{so}", "user", count_to_json(checks->wrong_user)))
                 : json_null();
}

json_t *finding_to_json(const struct node *node, const struct gpu *gpu,
                        const struct finding *finding) {
    const struct verdict verdict = finding_verdict(finding, node->settings.ignore);
    const struct strike *strike =
        gpu ? strikes_find_cause(&gpu->health.strikes, finding->kind) : NULL;
    const bool from_job = gpu && finding->kind == FINDING_JOB_WRONG_RESULT;
    // clang-format off
    return json_merged(json_pack("{ss}", "kind", name_of(&finding_kind_names, (int)finding->kind)),
        json_merged(verdict_to_json(&verdict), json_pack("{so sn ss? so}",
            "since", time_to_json(finding->since),
            "ends_at",
            "job", unless_empty(finding->job),
            "evidence", from_job ? job_evidence_to_json(node, gpu)
                                 : evidence_to_json(node, gpu, strike))));
    // clang-format on
}

// Returns how long until the finding (a problem with the GPU) ends by itself if it does not recur,
// or UNKNOWN.
static int64_t finding_time_left(const struct gpu *gpu, const struct finding *finding,
                                 struct moment now) {
    if (!gpu || finding->kind != FINDING_JOB_WRONG_RESULT)
        return recovery_time_left(finding, now);
    const int64_t expiry = job_checks_expiry(&gpu->health.job_checks, &gpu->health.findings);
    return expiry == NEVER ? UNKNOWN : max64(expiry - now.steady, 0);
}

// Lists the findings (problems) of `gpu`, or of the node if that is NULL. One that is still being
// saved to disk is left out, because the verdict does not show it yet either.
static json_t *findings_to_json(const struct node *node, const struct gpu *gpu, struct moment now) {
    json_t *list = json_array();
    FOR_EACH_FINDING (finding, gpu ? &gpu->health.findings : &node->findings) {
        if (!finding->announced)
            continue;
        const int64_t left = finding_time_left(gpu, finding, now);
        json_t *end = time_to_json(left == UNKNOWN ? UNKNOWN : now.wall + left);
        list = json_appended(list, json_merged(finding_to_json(node, gpu, finding),
                                               json_pack("{so}", "ends_at", end)));
    }
    return list;
}

static json_t *telemetry_to_json(const struct telemetry *telemetry) {
    json_t *events = json_array();
    for (int32_t i = 0; i < telemetry->event_count; i++) {
        json_t *event = record_to_json(&driver_event_record, &telemetry->events[i]);
        events = json_appended(events, event);
    }
    return json_merged(record_to_json(&readings_record, &telemetry->readings),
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
    return json_merged(identity, json_pack("{ss? sb ss? ss? so so}",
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
        owners = json_appended(owners, json_string(hold->owner));
        details = json_appended(details, json_pack("{ss so}", "owner", hold->owner, "since",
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

// Returns the wall time of a passed test, corrected for any change of the clock since. A pass from
// before this boot is never moved later, because the downtime may have been underestimated.
static int64_t pass_wall_time(const struct node *node, struct moment pass, struct moment now) {
    const int64_t label = moment_label(pass, now);
    return pass.steady >= node->booted_at ? label : min64(label, pass.wall);
}

// Returns when the GPU last passed a test, whether ours or one that a job ran, on the wall clock.
static int64_t last_checked(const struct node *node, const struct health_record *health,
                            struct moment now) {
    return max64(pass_wall_time(node, health->last_pass, now),
                 pass_wall_time(node, health->job_checks.last_pass, now));
}

static json_t *job_checks_to_json(const struct node *node, const struct job_checks *checks,
                                  struct moment now) {
    // clang-format off
    return json_pack("{sI so so sb}",
        "total", (json_int_t)checks->total,
        "last_pass", time_to_json(pass_wall_time(node, checks->last_pass, now)),
        "user", count_to_json(checks->pass_user),
        "replay_due", job_checks_replay_seed(checks) != UNKNOWN);
    // clang-format on
}

static json_t *unix_seconds_to_json(int64_t wall) {
    return wall < 0 ? json_null() : json_integer(wall / SECOND);
}

// The GPU's timestamps in seconds since the epoch, so that the metrics need not parse dates.
static json_t *unix_times_to_json(const struct node *node, const struct gpu *gpu,
                                  struct moment now) {
    const struct round_totals *totals = &gpu->totals;
    const int64_t round_started = totals->last_round ? totals->last_round_started : UNKNOWN;
    // clang-format off
    return json_pack("{so so so so so so}",
        "last_checked", unix_seconds_to_json(last_checked(node, &gpu->health, now)),
        "since", unix_seconds_to_json(gpu->published.since),
        "last_pass", unix_seconds_to_json(pass_wall_time(node, gpu->health.last_pass, now)),
        "last_inspection", unix_seconds_to_json(gpu->presence.inspected_at),
        "round_started", unix_seconds_to_json(round_started),
        "full_round_started", unix_seconds_to_json(totals->full_round_started));
    // clang-format on
}

static json_t *health_to_json(const struct node *node, const struct gpu *gpu, struct moment now) {
    const struct health_record *health = &gpu->health;
    const struct round_totals *totals = &gpu->totals;
    json_t *json =
        json_merged(verdict_to_json(&gpu->published.verdict), holds_to_json(&gpu->schedule.holds));
    const struct strike *strike = strikes_worst(&health->strikes);
    // clang-format off
    return json_merged(json, json_pack("{so so so so so so so sb sb si so sO? so so so sI}",
        "advice", advice_for_gpu(node, gpu, now),
        "since", time_to_json(gpu->published.since),
        "last_pass", time_to_json(pass_wall_time(node, health->last_pass, now)),
        "last_checked", time_to_json(last_checked(node, health, now)),
        "job_checks", job_checks_to_json(node, &health->job_checks, now),
        "unix_seconds", unix_times_to_json(node, gpu, now),
        "findings", findings_to_json(node, gpu, now),
        "owes_round", retest_is_due(&health->findings),
        "hang_unresolved", gpu_may_be_hung(gpu),
        "strikes", health->strikes.count,
        "evidence", strike ? evidence_to_json(node, gpu, strike) : job_evidence_to_json(node, gpu),
        "round", totals->last_round,
        "full_round", full_round_to_json(totals),
        "rounds_total", totals_to_json(&outcome_names, totals->rounds),
        "probe_failures_total", totals_to_json(&probe_names, totals->probe_failures),
        "results_checked_total", (json_int_t)totals->results_checked));
    // clang-format on
}

static json_t *pause_to_json(const struct pause *pause, struct moment now) {
    if (!pause->active)
        return json_null();
    const int64_t until = pause->duration == UNKNOWN
                              ? UNKNOWN
                              : time_after(moment_label(pause->since, now), pause->duration);
    return json_pack("{so so ss?}", "since", time_to_json(pause->since.wall), "until",
                     time_to_json(until), "reason", unless_empty(pause->reason));
}

static json_t *problems_to_json(const struct node *node) {
    json_t *problems = json_array();
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const struct driver_info *driver = &node->drivers[platform].info;
        if (node->settings.platforms[platform] && *driver->message &&
            driver->status != DRIVER_ABSENT)
            problems = json_appended(
                problems,
                json_sprintf("%s: %s", name_of(&platform_names, (int)platform), driver->message));
    }
    if (*node->lost_verdicts)
        problems = json_appended(problems, json_string(node->lost_verdicts));
    for (enum problem problem = 0; problem < PROBLEM_COUNT; problem++)
        if (*node->problems[problem])
            problems = json_appended(problems, json_string(node->problems[problem]));
    FOR_EACH_WARNING (warning, &node->settings)
        problems = json_appended(problems, json_string(warning));
    return problems;
}

static json_t *probe_set_to_json(probe_set probes) {
    json_t *names = json_array();
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (probes & PROBE_BIT(probe))
            names = json_appended(names, json_string(name_of(&probe_names, (int)probe)));
    return names;
}

static const char *driver_condition(const struct driver *driver) {
    if (!driver->inspected)
        return NULL;
    // An inspector that merely failed leaves `away_since` unknown.
    const bool hung = !driver->answered && driver->away_since != UNKNOWN;
    return hung ? "hung" : name_of(&driver_status_names, (int)driver->info.status);
}

static json_t *drivers_to_json(const struct node *node) {
    json_t *drivers = json_object();
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        if (node->settings.platforms[platform])
            drivers =
                json_merged(drivers, json_pack("{ss?}", name_of(&platform_names, (int)platform),
                                               driver_condition(&node->drivers[platform])));
    return drivers;
}

// Builds a status document from the members of `verdict` and the array `gpus`. Takes over the
// caller's references to both.
static json_t *document_new(const struct node *node, json_t *verdict, json_t *gpus,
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
    return json_merged(json_merged(head, verdict),
                       json_pack("{so sb so so}", "drivers", drivers_to_json(node),
                                 "journal_unread", journal_unread, "problems",
                                 problems_to_json(node), "gpus", gpus));
}

json_t *inventory_to_json(const struct node *node, struct moment now) {
    json_t *gpus = json_array();
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_watched(node, gpu))
            gpus = json_appended(gpus, inspection_to_json(gpu));
    return document_new(node, json_object(), gpus, now);
}

static json_t *excluded_failures_to_json(const struct node *node) {
    json_t *list = json_array();
    struct verdict verdict;
    FOR_EACH_GPU (gpu, node)
        if (decide_excluded_failure(node, gpu, &verdict))
            list =
                json_appended(list, json_merged(json_pack("{ss ss?}", "id", gpu->identity.id,
                                                          "uuid", unless_empty(gpu->identity.uuid)),
                                                verdict_to_json(&verdict)));
    return list;
}

static json_t *node_health_to_json(const struct node *node, const struct ranking *ranking,
                                   struct moment now) {
    const int64_t paused_since = node->pause.active ? node->pause.since.wall : UNKNOWN;
    // clang-format off
    return json_merged(verdict_to_json(&node->verdict), json_pack("{ss? sb so so so so so so s{so}}",
        "worst_gpu", ranking->count > 0 ? ranking->gpus[0]->identity.id : NULL,
        "verdicts_lost", *node->lost_verdicts,
        "excluded_failures", excluded_failures_to_json(node),
        "advice", advice_for_node(node, ranking, now),
        "findings", findings_to_json(node, NULL, now),
        "disabled_probes", probe_set_to_json(node->settings.disable),
        "job_reports_refused_total", totals_to_json(&report_refusal_names, node->reports_refused),
        "paused", pause_to_json(&node->pause, now),
        "unix_seconds", "paused_since", unix_seconds_to_json(paused_since)));
    // clang-format on
}

json_t *status_for_ticket(const struct node *node, const struct gpu_names *names, int64_t ticket,
                          enum level level, struct moment now) {
    struct ranking ranking;
    ranking_init(&ranking, node);
    json_t *gpus = json_array();
    FOR_EACH_GPU (gpu, node) {
        if (!gpu_is_watched(node, gpu))
            continue;
        json_t *json = json_merged(inspection_to_json(gpu), health_to_json(node, gpu, now));
        json = json_merged(json, json_pack("{si}", "rank", ranking_position(&ranking, gpu)));
        if (names && gpu_matches_names(names, gpu))
            json = json_merged(
                json, json_pack("{sb}", "fresh", gpu->schedule.tickets[level].probed >= ticket));
        gpus = json_appended(gpus, json);
    }
    return document_new(node, node_health_to_json(node, &ranking, now), gpus, now);
}

json_t *status_to_json(const struct node *node, struct moment now) {
    return status_for_ticket(node, NULL, 0, LEVEL_QUICK, now);
}
