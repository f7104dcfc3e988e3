// An independent model of the manual's rules. It follows what happens to each card of a world, and
// fails the test if a finding opens or closes when it should not, or a GPU skips its retest.
#pragma once

#include "cli/summary.h"
#include "tests/unit/monitor/world.h"

enum { GPUS = 3 };

#define K(kind) KIND_BIT(FINDING_##kind)
#define BREAKDOWNS (K(HUNG) | K(CRASHED) | K(DRIVER_ERROR))
#define UNTIL_REBOOT                                                                               \
    (BREAKDOWNS | K(UNCORRECTED_ERRORS) | K(FATAL_EVENT) | K(CORRECTED_ERRORS) | K(WARNING_EVENT))
#define UNTIL_CLEAR                                                                                \
    (UNTIL_REBOOT | K(WRONG_RESULT) | K(REPORTED) | K(FLAPPING) | K(MISSING) | K(INTERMITTENT) |   \
     K(ADVISORY) | K(SLOW) | K(PARTIAL_COVERAGE))
#define FAILURES                                                                                   \
    (BREAKDOWNS | K(WRONG_RESULT) | K(REPORTED) | K(FLAPPING) | K(MISSING) | K(REMAP_FAILED) |     \
     K(DAMAGED) | K(RESET_REQUIRED) | K(UNCORRECTED_ERRORS) | K(FATAL_EVENT))

// Which findings may, and which must, open or close after the events since the last check.
struct expected_changes {
    kind_set may_open, must_open, may_close, must_close;
    bool cleared, forced;
};

struct card_model {
    struct expected_changes expected;
    kind_set open, escalated, needs_retest;
    struct round_plan failed_by[FINDING_KIND_COUNT];
    int64_t struck_seeds[64]; // the latest, any of which a retest may repeat
    size_t struck_count;
    bool any_round_retests; // the failure was a stuck worker, so there is no round to replay

    // The latest round, until it has been counted.
    struct round_plan plan;
    kind_set pending_strike;
    bool passed;
    kind_set slow_or_uncovered; // what the last round that measured its speed and coverage found

    int strikes, wrong_results;
    int64_t wrong_at;
    bool hung, held, missing_in_runtime;
    char driver[GPU_NAME_SIZE];
    double uncorrected, corrected, pcie_errors, link_errors;
    int64_t good_since[FINDING_KIND_COUNT];
    int64_t bad_since[FINDING_KIND_COUNT]; // 0 if it is not bad
    bool had_sensors, was_missing;
    int64_t started_at; // the uptime at which its driver last started
    int64_t cleared_at, last_event_at;
    bool was_listed, unbound;
    int64_t dropout_at[2];
};

static struct {
    int seed;
    struct card_model cards[GPUS];
    struct card_model departed[GPUS]; // the cards that were taken out at the last inspection
    bool swaps[GPUS];                 // the next inspection finds a new card
    int next_card;
    kind_set ever_opened, ever_closed;
} model;

#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d, at %.6f s: %s", model.seed, in_seconds(world->elapsed),             \
                     #condition);                                                                  \
    } while (false)

static void must_open(struct card_model *card, kind_set kinds) {
    card->expected.may_open |= kinds;
    card->expected.must_open |= kinds;
}

static void must_close(struct card_model *card, kind_set kinds) {
    card->expected.may_close |= kinds & ~card->escalated;
    card->expected.must_close |= kinds & ~card->escalated;
}

static void interrupt_good_minutes(struct card_model *card) {
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (!(KIND_BIT(kind) & (K(PCIE_ERRORS) | K(LINK_ERRORS))))
            card->good_since[kind] = UNKNOWN;
}

static void forget_counts(struct card_model *card) {
    card->uncorrected = card->corrected = card->pcie_errors = card->link_errors = 0;
    card->cleared_at = card->last_event_at = UNKNOWN;
}

static void card_init(struct card_model *card) {
    *card = (struct card_model){.driver = "1.0", .dropout_at = {UNKNOWN, UNKNOWN}};
    forget_counts(card);
}

static void note_clear(const struct world *world, struct card_model *card, bool force) {
    must_close(card, UNTIL_CLEAR);
    card->expected.may_close |= card->escalated;
    card->expected.must_close |= card->escalated;
    card->expected.cleared = true;
    card->expected.forced = force;
    card->cleared_at = card->open & (FAILURES | card->escalated)
                           ? world->elapsed - world->booted
                           : max64(card->cleared_at, card->last_event_at);
    card->strikes = card->wrong_results = 0;
    card->pending_strike = card->slow_or_uncovered = 0;
    card->passed = card->hung = card->unbound = card->missing_in_runtime = false;
    card->dropout_at[0] = card->dropout_at[1] = UNKNOWN;
}

static void note_restart(struct card_model *card, bool rebooted) {
    interrupt_good_minutes(card);
    memset(card->bad_since, 0, sizeof card->bad_since);
    card->started_at = 0;
    card->was_missing = false;
    card->hung &= !card->pending_strike && !rebooted;
    card->pending_strike = 0;
    card->passed = false;
    if (!rebooted)
        return;
    must_close(card, UNTIL_REBOOT | K(NO_SENSORS));
    card->had_sensors = false;
    forget_counts(card);
    card->held = card->was_listed = card->unbound = false;
}

// How much a count has risen, or NAN.
static double rise_of(double *seen, double reading) {
    const double rise = reading - *seen;
    *seen = isnan(reading) ? *seen : reading;
    return rise;
}

static void note_reading(struct card_model *card, enum finding_kind kind, double badness,
                         int64_t good_time, int64_t now) {
    int64_t *good_since = &card->good_since[kind];
    if (badness > 0 || (isnan(badness) && good_time < DAY))
        *good_since = UNKNOWN;
    if (badness > 0)
        must_open(card, KIND_BIT(kind));
    if (!(badness <= 0))
        return;
    *good_since = *good_since == UNKNOWN ? now : *good_since;
    if (now - *good_since >= good_time)
        must_close(card, KIND_BIT(kind));
}

// For a finding that opens only at a later bad reading, `bad_time` or more after the first.
static void note_lasting_reading(struct card_model *card, enum finding_kind kind, double badness,
                                 int64_t bad_time, int64_t good_time, int64_t now) {
    int64_t *since = &card->bad_since[kind];
    const bool is_open = card->open & ~card->expected.must_close & KIND_BIT(kind);
    if (!(badness > 0) || is_open || (*since && now - *since >= bad_time))
        note_reading(card, kind, badness, good_time, now);
    *since = badness <= 0 ? 0 : badness > 0 && !*since ? now : *since;
}

static void note_lasting_readings(struct card_model *card, const struct gpu_inspection *seen,
                                  int64_t uptime, int64_t now) {
    const struct readings *readings = &seen->telemetry.readings;
    const int64_t ten_minutes = 10 * MINUTE;
    note_lasting_reading(card, FINDING_LINK_DOWN, readings->fabric_failed,
                         uptime - card->started_at < 5 * MINUTE ? MINUTE : 0, ten_minutes, now);
    note_lasting_reading(card, FINDING_PCIE_NARROW, readings->pcie_max_width - readings->pcie_width,
                         0, ten_minutes, now);

    const bool answers = !isnan(readings->temperature_celsius),
               usable = seen->access >= ACCESS_BUSY;
    card->had_sensors |= answers;
    const bool all_gone = card->had_sensors && usable && isnan(readings->throttled);
    note_lasting_reading(card, FINDING_NO_SENSORS,
                         answers    ? 0
                         : all_gone ? 1
                                    : NAN,
                         0, ten_minutes, now);

    if (seen->access == ACCESS_BUSY && isnan(readings->memory_unowned_bytes))
        card->bad_since[FINDING_MEMORY_LEAKED] = 0;
    note_lasting_reading(card, FINDING_MEMORY_LEAKED, readings->memory_unowned_bytes, ten_minutes,
                         0, now);
}

static void note_telemetry(struct card_model *card, const struct telemetry *telemetry,
                           int64_t now) {
    const struct readings *readings = &telemetry->readings;
    const int64_t ten_minutes = 10 * MINUTE;
    if (rise_of(&card->uncorrected, readings->ecc_uncorrected) > 0)
        must_open(card, K(UNCORRECTED_ERRORS));
    if (rise_of(&card->corrected, readings->ecc_corrected) > 0)
        must_open(card, K(CORRECTED_ERRORS));
    note_reading(card, FINDING_REMAP_FAILED, readings->remap_failed, 0, now);
    note_reading(card, FINDING_RESET_REQUIRED, readings->reset_required, 0, now);
    note_reading(card, FINDING_REMAP_PENDING, readings->remap_pending, ten_minutes, now);
    note_reading(card, FINDING_THROTTLED, readings->throttled, ten_minutes, now);
    note_reading(card, FINDING_DAMAGED, readings->memory_unrepairable, 0, now);
    note_reading(card, FINDING_HOT,
                 readings->memory_temperature_celsius - readings->memory_temperature_limit_celsius,
                 ten_minutes, now);
    note_reading(card, FINDING_PCIE_ERRORS, rise_of(&card->pcie_errors, readings->pcie_errors), DAY,
                 now);
    note_reading(card, FINDING_LINK_ERRORS, rise_of(&card->link_errors, readings->link_errors), DAY,
                 now);
    for (int32_t i = 0; i < telemetry->event_count; i++) {
        const struct driver_event *event = &telemetry->events[i];
        if (event->severity >= SEVERITY_WARNING && event->last_at > card->cleared_at)
            must_open(card, event->severity == SEVERITY_FATAL ? K(FATAL_EVENT) : K(WARNING_EVENT));
        card->last_event_at = max64(card->last_event_at, event->last_at);
        card->hung &= !card->pending_strike || !event->reset_by_peer;
    }
}

static void note_dropout(struct card_model *card, int64_t now) {
    if (card->dropout_at[0] != UNKNOWN && now - card->dropout_at[0] < 7 * DAY)
        must_open(card, K(FLAPPING));
    card->dropout_at[0] = card->dropout_at[1];
    card->dropout_at[1] = now;
}

static void note_presence(struct card_model *card, const struct device *device, int64_t now) {
    const enum gpu_access access = device->absent ? ACCESS_MISSING : device->seen.access;
    if (access == ACCESS_MISSING) {
        must_open(card, K(MISSING));
        if (card->was_listed && device->absent)
            note_dropout(card, now);
        card->unbound |= card->was_listed && !device->absent;
    } else {
        if (card->unbound && access >= ACCESS_BUSY)
            note_dropout(card, now);
        card->unbound = false;
        card->expected.may_close |= K(MISSING);
        if (!card->missing_in_runtime)
            must_close(card, K(MISSING));
    }
    card->was_listed = access >= ACCESS_BUSY;
}

static void swap_card(struct world *world, int slot) {
    struct card_model *card = &model.cards[slot];
    model.swaps[slot] = false;
    model.departed[slot] = *card;
    must_close(&model.departed[slot], K(MISSING) | K(FLAPPING));
    model.departed[slot].expected.may_close |= K(SLOW) | K(PARTIAL_COVERAGE);
    card_init(card);
    card->held = model.departed[slot].held;
    card->expected.may_open = model.departed[slot].open & K(REPORTED); // if it was for the slot
    if ((model.departed[slot].open | model.departed[slot].needs_retest) &
        (K(MISSING) | K(FLAPPING)))
        card->needs_retest = K(MISSING);
    insert_card(world, slot, model.next_card++);
}

// A card that the node does not count on may stand in for any that is absent.
static void note_arrivals(const struct world *world) {
    for (int slot = 0; slot < GPUS; slot++) {
        const bool arrives =
            !gpu_at(world, slot) && (!world->devices[slot].absent || model.swaps[slot]);
        for (int other = 0; other < GPUS && arrives; other++)
            if (world->devices[other].absent)
                model.cards[other].expected.may_close |=
                    K(MISSING) | K(FLAPPING) | K(SLOW) | K(PARTIAL_COVERAGE);
    }
}

static void on_inspection(struct world *world) {
    const bool ready = !world->driver_down && world->inspector == INSPECTION_ANSWERED;
    if (ready)
        note_arrivals(world);
    for (int slot = 0; slot < GPUS; slot++) {
        const struct gpu *gpu = gpu_at(world, slot);
        if (ready && model.swaps[slot] && gpu && gpu->schedule.phase == PHASE_IDLE &&
            !gpu_has_worker(gpu))
            swap_card(world, slot);
        struct card_model *card = &model.cards[slot];
        const struct device *device = &world->devices[slot];
        // Something else may explain the hang.
        card->hung &= !card->pending_strike || (ready && device->seen.access > ACCESS_BUSY);
        const int64_t uptime = world->elapsed - world->booted;
        const bool was_missing = card->was_missing;
        card->was_missing = !ready || device->absent || device->seen.access == ACCESS_MISSING;
        if (!ready || device->absent)
            interrupt_good_minutes(card);
        if (!ready) {
            card->was_listed = card->unbound = false;
            if (world->inspector != INSPECTION_BROKEN)
                card->expected.may_open |= K(MISSING);
            continue;
        }
        note_presence(card, device, now_in(world).steady);
        if (device->absent)
            continue;
        const bool other_driver = strcmp(card->driver, device->seen.identity.driver) != 0;
        const struct readings *readings = &device->seen.telemetry.readings;
        const bool restarted = other_driver || readings->ecc_uncorrected < card->uncorrected ||
                               readings->ecc_corrected < card->corrected;
        if (restarted)
            card->uncorrected = card->corrected = 0;
        if (restarted || was_missing)
            card->started_at = uptime;
        if (other_driver) {
            TEXT_SET(card->driver, device->seen.identity.driver);
            must_close(card, BREAKDOWNS);
            card->hung = false;
        }
        note_telemetry(card, &device->seen.telemetry, now_in(world).steady);
        note_lasting_readings(card, &device->seen, uptime, now_in(world).steady);
    }
}

static bool repeats_a_failure(const struct card_model *card, const struct round_plan *plan) {
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if ((card->needs_retest & (BREAKDOWNS | K(WRONG_RESULT)) & KIND_BIT(kind)) &&
            card->failed_by[kind].seed == plan->seed && card->failed_by[kind].level == plan->level)
            return true;
    return false;
}

static bool repeats_a_strike(const struct card_model *card) {
    int times = 0;
    for (size_t i = 0; i < card->struck_count && i < ARRAY_SIZE(card->struck_seeds); i++)
        times += card->struck_seeds[i] == card->plan.seed;
    return card->needs_retest && card->plan.is_retest && times > 1;
}

static void note_strike(struct card_model *card, enum fault fault, int64_t now) {
    card->pending_strike = fault == WRONG          ? K(WRONG_RESULT)
                           : fault == CRASHES      ? K(CRASHED)
                           : fault == DRIVER_ERROR ? K(DRIVER_ERROR)
                                                   : K(HUNG);
    card->strikes++;
    card->struck_seeds[card->struck_count++ % ARRAY_SIZE(card->struck_seeds)] = card->plan.seed;
    if (fault != WRONG)
        return;
    const bool replayed = (card->needs_retest & ROUND_FAILURES) == K(WRONG_RESULT) &&
                          repeats_a_failure(card, &card->plan);
    if (replayed || (card->wrong_results++ > 0 && now - card->wrong_at < 7 * DAY))
        must_open(card, K(WRONG_RESULT));
    card->wrong_at = now;
}

static void note_speed(struct card_model *card, const struct device *device) {
    const kind_set bad = (device->slow_unit != UNKNOWN ? K(SLOW) : 0) |
                         (device->units_confused ? K(PARTIAL_COVERAGE) : 0);
    card->expected.may_open |= bad;
    card->slow_or_uncovered = bad;
    must_close(card, (K(SLOW) | K(PARTIAL_COVERAGE)) & ~bad);
}

static void on_worker_end(struct world *world, const struct fake_worker *worker, enum fault fault) {
    struct device *device = worker->device;
    struct card_model *card = &model.cards[device - world->devices];
    const bool advisory =
        worker->gpu->round.plan.advisory || (device->unvalidated && fault != WRONG);
    const bool struck = fault >= WRONG && fault <= UNKILLABLE;
    if (worker->gpu->schedule.discard_round)
        return;
    card->plan = worker->gpu->round.plan;
    card->passed = fault == WORKS || fault == CRASHES_ON_EXIT || (struck && advisory);
    if (card->passed || struck)
        card->hung = (fault == HANGS || fault == UNKILLABLE) && !advisory;
    if (struck && !advisory)
        note_strike(card, fault, now_in(world).steady);
    else if (card->passed && !struck)
        note_speed(card, device);
    if (fault == WRONG && advisory && (world->settings.ignore & K(ADVISORY)))
        device->passed_at = world->elapsed;
    card->missing_in_runtime |= fault == NOT_IN_RUNTIME;
}

static void on_finding_opened(struct world *world, struct card_model *card, const struct gpu *gpu,
                              const struct finding *finding) {
    const kind_set kind = KIND_BIT(finding->kind);
    kind_set may_open = card->expected.may_open | (card->missing_in_runtime ? K(MISSING) : 0);
    if (card->strikes >= 2 || repeats_a_strike(card) || (card->open & ROUND_FAILURES) ||
        card->any_round_retests)
        may_open |= card->pending_strike;
    if (gpu->worker.stuck)
        may_open |= K(HUNG) | K(ADVISORY);
    if (gpu->health.strikes.count > 0)
        may_open |= K(INTERMITTENT) | K(ADVISORY);
    require(!(card->open & kind) && (may_open & kind));
    require(!finding->escalated || (world->settings.fail_on & kind));
    require(!finding->escalated || kind != K(INTERMITTENT) || card->strikes > 0);
    if (!(card->needs_retest & kind))
        card->failed_by[finding->kind] = card->plan;
    card->any_round_retests |= gpu->worker.stuck;
    card->open |= kind;
    card->escalated |= finding->escalated ? kind : 0;
    model.ever_opened |= kind;
}

static void on_finding_closed(struct world *world, struct card_model *card,
                              const struct finding *finding) {
    const kind_set kind = KIND_BIT(finding->kind);
    kind_set may_close = card->expected.may_close;
    may_close |= (K(INTERMITTENT) | K(ADVISORY)) & ~card->escalated;
    may_close |= card->missing_in_runtime ? K(MISSING) : 0;
    if (finding->close_reason == CLOSE_FAIL_ON)
        card->expected.may_open |= kind;
    else
        require(may_close & kind);
    require(card->open & kind);
    require(!card->expected.cleared || finding->close_reason == CLOSE_CLEAR);
    card->needs_retest |= kind & (FAILURES | card->escalated);
    card->open &= ~kind;
    card->escalated &= ~kind;
    model.ever_closed |= kind;
}

static void on_finding(void *context, const struct gpu *gpu, const struct finding *finding) {
    struct world *world = context;
    if (getenv("GPUVET_TRACE"))
        print_message("%.6f %s %s %s: %s\n", in_seconds(world->elapsed), gpu->identity.id,
                      name_of(&finding_kind_names, (int)finding->kind),
                      finding->open ? "opened"
                                    : name_of(&close_reason_names, (int)finding->close_reason),
                      finding->message);
    const long slot = strtol(gpu->identity.id + strlen("0000:"), NULL, 16) - 1;
    if (strcmp(gpu->identity.uuid, world->devices[slot].seen.identity.uuid) != 0)
        model.departed[slot].open &= ~KIND_BIT(finding->kind);
    else if (finding->open)
        on_finding_opened(world, &model.cards[slot], gpu, finding);
    else
        on_finding_closed(world, &model.cards[slot], finding);
}

static void update_retests(struct card_model *card, const struct gpu *gpu) {
    if (card->passed && !(card->open & (FAILURES | card->escalated)) &&
        !(card->needs_retest & card->slow_or_uncovered)) {
        if (card->any_round_retests || repeats_a_failure(card, &card->plan))
            card->needs_retest &= ~ROUND_FAILURES;
        if (card->plan.level == LEVEL_FULL)
            card->needs_retest &= ROUND_FAILURES;
    }
    if (card->expected.forced)
        card->needs_retest = 0;
    if (gpu && gpu->presence.access == ACCESS_UNSUPPORTED)
        card->needs_retest &= ~K(MISSING);
    if (gpu && !gpu->health.findings.needs_retest && !(card->open & ROUND_FAILURES))
        card->any_round_retests = false;
    if (!gpu || gpu->schedule.phase != PHASE_DIAGNOSING) {
        card->passed = false;
        card->pending_strike = 0;
    }
}

static bool must_be_failed(const struct card_model *card) {
    return card->needs_retest || (card->open & (FAILURES | card->escalated));
}

static bool has_stuck_worker(const struct world *world, int slot) {
    FOR_EACH_GPU (gpu, world->node)
        if (gpu->worker.stuck &&
            strcmp(gpu->identity.id, world->devices[slot].seen.identity.id) == 0)
            return true;
    return false;
}

static bool is_remembered(const struct world *world, int slot) {
    FOR_EACH_GPU (gpu, world->node)
        if (strcmp(gpu->identity.uuid, world->devices[slot].seen.identity.uuid) == 0)
            return true;
    return false;
}

static void check_gpu(struct world *world, int slot) {
    struct card_model *card = &model.cards[slot];
    const struct expected_changes *expected = &card->expected;
    const struct gpu *gpu = gpu_at(world, slot);
    const kind_set reopened =
        expected->must_open | (has_stuck_worker(world, slot) ? K(HUNG) | K(ADVISORY) : 0);
    require(!(expected->must_close & card->open & ~reopened));
    require(!(model.departed[slot].expected.must_close & model.departed[slot].open));
    update_retests(card, gpu);
    if (world->node->pause.active) {
        memset(card->bad_since, 0, sizeof card->bad_since);
        interrupt_good_minutes(card);
        card->was_listed = card->unbound = false;
    }
    if (gpu) {
        const enum state state = reason_state(gpu->published.verdict.reason);
        const int64_t passed_at = world->devices[slot].passed_at;
        require(!(expected->must_open & ~card->open));
        require(!(card->open & world->settings.fail_on & ~card->escalated & ~K(INTERMITTENT)));
        require(gpu->health.strikes.count > 0 || gpu->worker.stuck ||
                !(card->open & ~card->escalated & (K(INTERMITTENT) | K(ADVISORY))));
        require(state == STATE_FAILED || !must_be_failed(card));
        require(state != STATE_FAILED || card->open || gpu->health.findings.needs_retest);
        require(state <= STATE_DEGRADED || !(card->open & ~world->settings.ignore));
        require(state != STATE_DEGRADED || (card->open & ~world->settings.ignore));
        require(state != STATE_HEALTHY ||
                (passed_at != UNKNOWN && world->elapsed - passed_at < world->settings.max_age));
        require(state >= reason_state(world->node->verdict.reason));
        require(!card->held || gpu->schedule.phase != PHASE_PROBING);
    } else {
        require(!must_be_failed(card) || world->devices[slot].absent || !card->was_listed);
        card->dropout_at[0] = card->dropout_at[1] = UNKNOWN;
        card->unbound = false;
        if (!is_remembered(world, slot))
            forget_counts(card);
    }
    card->expected = (struct expected_changes){0};
    model.departed[slot].expected = (struct expected_changes){0};
}

static void check_rules(struct world *world) {
    require(!world->node->pause.active || workers_in(world) == 0);
    for (int slot = 0; slot < GPUS; slot++) {
        check_gpu(world, slot);
        FOR_EACH_GPU (other, world->node)
            require(world->settings.when_busy != WHEN_BUSY_SKIP_ALL || !model.cards[slot].held ||
                    !gpu_at(world, slot) || other->schedule.phase != PHASE_PROBING);
    }
}

// Scripts go by the exit code or by the first word of the line.
static bool all_refuse(const json_t *status, const struct gpu_names *gpus, enum consumer first) {
    for (enum consumer consumer = first; consumer <= CONSUMER_PROLOG; consumer++) {
        const struct pass_rules rules = {false, UNKNOWN, consumer == CONSUMER_PROLOG};
        const struct summary summary = summarise(status, gpus, &rules);
        char line[CHECK_LINE_SIZE];
        summary_line(&summary, consumer, line);
        if (summary_exit_status(&summary, consumer, false) !=
                (consumer == CONSUMER_NAGIOS ? 2 : 1) ||
            (first != CONSUMER_PROLOG && strncmp(line, "failed", strlen("failed")) != 0))
            return false;
    }
    return true;
}

static void check_consumers(struct world *world) {
    json_auto_t *status = NULL;
    for (int slot = 0; slot < GPUS; slot++) {
        const struct card_model *card = &model.cards[slot];
        if (!gpu_at(world, slot) || !(must_be_failed(card) || card->hung))
            continue;
        status = status ?: status_to_json(world->node, now_in(world));
        const enum consumer first = must_be_failed(card) ? CONSUMER_NAGIOS : CONSUMER_PROLOG;
        require(all_refuse(status, &ALL, first) &&
                all_refuse(status, names_of(world, slot), first));
    }
}

// The world's GPUs are all known by then, and nothing has happened to them.
static void model_attach(struct world *world) {
    for (int slot = 0; slot < GPUS; slot++) {
        card_init(&model.cards[slot]);
        card_init(&model.departed[slot]);
        model.cards[slot].was_listed = true;
        model.swaps[slot] = false;
    }
    model.next_card = GPUS;
    world->observer = (struct node_observer){.finding = on_finding, .context = world};
    world->node->observer = world->observer;
    world->before_inspection = on_inspection;
    world->before_worker_end = on_worker_end;
    world->check = check_rules;
}
