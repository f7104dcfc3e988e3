#include "monitor/store/migration.h"

#include <string.h>

#include "common/macros.h"
#include "common/text.h"

#define GET json_object_get

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(GET(object, key)) ?: "";
}

static bool has_finding(const json_t *gpu, const char *kind) {
    size_t at;
    json_t *finding;
    json_array_foreach (GET(gpu, "findings"), at, finding)
        if (strcmp(text_at(finding, "kind"), kind) == 0)
            return true;
    return false;
}

static void add_finding(json_t *gpu, const char *kind, const char *action, const char *message) {
    if (!has_finding(gpu, kind))
        json_array_append_new(GET(gpu, "findings"),
                              json_pack("{ss ss ss sO? si sb ss}", "kind", kind, "action", action,
                                        "message", message, "since", GET(gpu, "since"), "witnesses",
                                        0, "open", true, "closer", "clear"));
}

// In the first release's verdict file, two "strikes" (failed test rounds) meant a failed GPU.
// Returns the latest, or NULL if there are fewer than two. With more than two, a wrong result is
// preferred.
static const json_t *find_failing_strike(const json_t *gpu) {
    json_t *strike, *latest = NULL, *wrong = NULL;
    size_t at, count = 0;
    json_array_foreach (GET(gpu, "strikes"), at, strike) {
        if (json_is_true(GET(strike, "advisory")))
            continue;
        count++;
        latest = strike;
        wrong = strcmp(text_at(strike, "kind"), "wrong_result") == 0 ? strike : wrong;
    }
    return count < 2 ? NULL : count > 2 && wrong ? wrong : latest;
}

static void migrate_strikes(json_t *gpu) {
    const json_t *strike = find_failing_strike(gpu);
    json_object_set_new(gpu, "replay",
                        json_pack("{ss sO? sO?}", "level",
                                  strike ? text_at(strike, "level") : "quick", "seed",
                                  GET(strike, "seed"), "probe", GET(strike, "probe")));
    if (!strike)
        return;
    const json_int_t units = json_integer_value(GET(strike, "units"));
    const bool everywhere = units > 1 && json_integer_value(GET(strike, "units_wrong")) >= units;
    const bool wrong = strcmp(text_at(strike, "kind"), "wrong_result") == 0;
    add_finding(gpu, text_at(strike, "kind"),
                !wrong       ? "reset"
                : everywhere ? "check_software"
                             : "replace",
                text_at(strike, "message"));
}

static double errors_since_clear(const json_t *alarms, const char *count) {
    const double fresh = json_number_value(GET(GET(alarms, "seen"), count)) -
                         json_number_value(GET(GET(alarms, "cleared"), count));
    return fresh > 0 ? fresh : 0;
}

// Converts the hardware alarms in the first release's verdict file. It stored only the worst alarm,
// whose kind must be recognised from its message. Other alarms are inferred from the stored error
// counts.
static void migrate_alarms(json_t *gpu) {
    static const struct {
        const char *words, *kind;
    } warnings[] = {
        {"the driver logged", "warning_event"}, {"will be remapped", "remap_pending"},
        {"new corrected", "corrected_errors"},  {"slowing itself", "throttled"},
        {"its PCIe link", "pcie_narrow"},
    };
    const json_t *alarms = GET(gpu, "alarms"), *verdict = GET(alarms, "verdict");
    const char *message = text_at(verdict, "message"), *reason = text_at(verdict, "reason");
    const double uncorrected = errors_since_clear(alarms, "uncorrected");
    char count[64];
    TEXT_FORMAT(count, "%.0f new uncorrected memory error%s", uncorrected,
                uncorrected == 1 ? "" : "s");

    if (json_number_value(GET(GET(alarms, "seen"), "remap_failed")) > 0)
        add_finding(gpu, "remap_failed", "replace", "bad memory could not be remapped");
    if (strcmp(reason, "hardware_error") == 0 && strstr(message, "the driver logged"))
        add_finding(gpu, "fatal_event", "reset", message);
    if (uncorrected > 0)
        add_finding(gpu, "uncorrected_errors", "reset", count);
    for (size_t i = 0; i < ARRAY_SIZE(warnings) && strcmp(reason, "hardware_warning") == 0; i++)
        if (strstr(message, warnings[i].words)) {
            add_finding(gpu, warnings[i].kind, text_at(verdict, "action"), message);
            break;
        }

    json_object_set_new(
        gpu, "counters",
        json_pack("{sO? sf sO? sf sO? sb}", "corrected_seen", GET(GET(alarms, "seen"), "corrected"),
                  "corrected_fresh", errors_since_clear(alarms, "corrected"), "uncorrected_seen",
                  GET(GET(alarms, "seen"), "uncorrected"), "uncorrected_fresh", uncorrected,
                  "cleared_at", GET(alarms, "cleared_at"), "seen_by_first_release", true));
}

static void migrate_speed(json_t *gpu) {
    static const char *const levels[] = {"quick", "full"};
    json_t *speed = GET(gpu, "pace"), *gauges = json_array(), *gauge;
    for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
        const char *name;
        json_object_foreach (GET(speed, levels[i]), name, gauge) {
            json_object_update_new(gauge, json_pack("{ss ss}", "name", name, "level", levels[i]));
            json_array_append(gauges, gauge);
        }
    }
    json_object_set_new(speed, "gauges", gauges);
    json_object_set(gpu, "speed", speed);
}

static void migrate_from_1(json_t *stored) {
    size_t at;
    json_t *gpu;
    json_array_foreach (GET(stored, "gpus"), at, gpu) {
        json_object_set_new(gpu, "findings", json_array());
        migrate_strikes(gpu);
        if (json_is_true(GET(gpu, "missing"))) {
            add_finding(gpu, "missing", "reboot", "the driver does not list it");
            json_object_set_new(gpu, "removed", json_true());
        }
        migrate_alarms(gpu);
        migrate_speed(gpu);
    }
}

static bool needs_retest(const json_t *gpu, const char *kind) {
    size_t at;
    json_t *owed;
    json_array_foreach (GET(gpu, "owed"), at, owed)
        if (strcmp(json_string_value(owed) ?: "", kind) == 0)
            return true;
    return has_finding(gpu, kind);
}

// Earlier releases stored one "replay", the round that a failed GPU had to pass to return to
// service, and a flag for a full round after it. Converts those to the list "retests". A replay
// without a seed becomes any full round.
static void migrate_replay(json_t *gpu) {
    static const char *const kinds[] = {"wrong_result", "hung", "crashed", "driver_error"};
    json_t *replay = GET(gpu, "replay"), *retests = json_array();
    const bool has_seed = json_is_integer(GET(replay, "seed"));
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!needs_retest(gpu, kinds[i]))
            continue;
        if (has_seed)
            json_array_append_new(retests,
                                  json_pack("{ss sO? sO sO?}", "kind", kinds[i], "level",
                                            GET(replay, "level"), "seed", GET(replay, "seed"),
                                            "probe", GET(replay, "probe")));
        if (!has_seed || json_is_true(GET(replay, "then_full")))
            json_array_append_new(retests, json_pack("{ss ss}", "kind", kinds[i], "level", "full"));
    }
    json_object_set_new(gpu, "retests", retests);
}

bool stored_migrate(json_t *stored) {
    const bool is_first_format = !GET(stored, "format");
    if (is_first_format)
        migrate_from_1(stored);
    size_t at;
    json_t *gpu;
    json_array_foreach (GET(stored, "gpus"), at, gpu)
        if (!GET(gpu, "retests"))
            migrate_replay(gpu);
    return is_first_format;
}
