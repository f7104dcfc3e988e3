// Watches a world, keeps its own account of what each card has been through, and fails the test
// when a finding opens or closes against the manual, or a GPU is let in that owes a round.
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
     K(RESET_REQUIRED) | K(UNCORRECTED_ERRORS) | K(FATAL_EVENT))

// What the events since the last review allow and demand.
struct warrant {
    kind_set may_open, must_open, may_close, must_close;
    bool cleared, forced;
};

struct account {
    struct warrant warrant;
    kind_set open, escalated, owed;
    struct round_plan failed_by[FINDING_KIND_COUNT];
    bool any_round_pays; // a worker stuck, which names no round

    // The latest round, until it has been counted.
    struct round_plan plan;
    kind_set accusation;
    bool passed;
    kind_set as_bad; // what the last round that measured its speed and coverage found

    int strikes, wrong_results;
    int64_t wrong_at;
    bool hung, held, runtime_lacks;
    char driver[GPU_NAME_SIZE];
    double uncorrected, corrected, pcie_errors, link_errors;
    int64_t good_since[FINDING_KIND_COUNT];
    int64_t cleared_at, last_event_at;
    bool in_sight, let_go;
    int64_t vanished_at[2];
};

static struct {
    int seed;
    struct account accounts[GPUS];
    struct account departed[GPUS]; // the cards that were taken out at the last inspection
    bool swaps[GPUS];              // the next inspection finds a new card
    int cards;
    kind_set ever_opened, ever_closed;
} referee;

#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d, at %.6f s: %s", referee.seed, in_seconds(world->elapsed),           \
                     #condition);                                                                  \
    } while (false)

static void must_open(struct account *account, kind_set kinds) {
    account->warrant.may_open |= kinds;
    account->warrant.must_open |= kinds;
}

static void must_close(struct account *account, kind_set kinds) {
    account->warrant.may_close |= kinds & ~account->escalated;
    account->warrant.must_close |= kinds & ~account->escalated;
}

static void interrupt_good_minutes(struct account *account) {
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (!(KIND_BIT(kind) & (K(PCIE_ERRORS) | K(LINK_ERRORS))))
            account->good_since[kind] = UNKNOWN;
}

static void forget_counts(struct account *account) {
    account->uncorrected = account->corrected = account->pcie_errors = account->link_errors = 0;
    account->cleared_at = account->last_event_at = UNKNOWN;
}

static void open_account(struct account *account) {
    *account = (struct account){.driver = "1.0", .vanished_at = {UNKNOWN, UNKNOWN}};
    forget_counts(account);
}

static void note_clear(const struct world *world, struct account *account, bool force) {
    must_close(account, UNTIL_CLEAR);
    account->warrant.may_close |= account->escalated;
    account->warrant.must_close |= account->escalated;
    account->warrant.cleared = true;
    account->warrant.forced = force;
    account->cleared_at = account->open & (FAILURES | account->escalated)
                              ? world->elapsed - world->booted
                              : max64(account->cleared_at, account->last_event_at);
    account->strikes = account->wrong_results = 0;
    account->accusation = account->as_bad = 0;
    account->passed = account->hung = account->let_go = account->runtime_lacks = false;
    account->vanished_at[0] = account->vanished_at[1] = UNKNOWN;
}

static void note_restart(struct account *account, bool rebooted) {
    interrupt_good_minutes(account);
    account->hung &= !account->accusation && !rebooted;
    account->accusation = 0;
    account->passed = false;
    if (!rebooted)
        return;
    must_close(account, UNTIL_REBOOT);
    forget_counts(account);
    account->held = account->in_sight = account->let_go = false;
}

// How much a count has risen, or NAN.
static double rise_of(double *seen, double reading) {
    const double rise = reading - *seen;
    *seen = isnan(reading) ? *seen : reading;
    return rise;
}

static void note_reading(struct account *account, enum finding_kind kind, double badness,
                         int64_t good_time, int64_t now) {
    int64_t *good_since = &account->good_since[kind];
    if (badness > 0 || (isnan(badness) && good_time < DAY))
        *good_since = UNKNOWN;
    if (badness > 0)
        must_open(account, KIND_BIT(kind));
    if (!(badness <= 0))
        return;
    *good_since = *good_since == UNKNOWN ? now : *good_since;
    if (now - *good_since >= good_time)
        must_close(account, KIND_BIT(kind));
}

static void note_telemetry(struct account *account, const struct telemetry *telemetry,
                           int64_t now) {
    const struct readings *readings = &telemetry->readings;
    const int64_t ten_minutes = 10 * MINUTE;
    if (rise_of(&account->uncorrected, readings->ecc_uncorrected) > 0)
        must_open(account, K(UNCORRECTED_ERRORS));
    if (rise_of(&account->corrected, readings->ecc_corrected) > 0)
        must_open(account, K(CORRECTED_ERRORS));
    note_reading(account, FINDING_REMAP_FAILED, readings->remap_failed, 0, now);
    note_reading(account, FINDING_RESET_REQUIRED, readings->reset_required, 0, now);
    note_reading(account, FINDING_REMAP_PENDING, readings->remap_pending, ten_minutes, now);
    note_reading(account, FINDING_THROTTLED, readings->throttled, ten_minutes, now);
    note_reading(account, FINDING_LINK_DOWN, readings->fabric_failed, ten_minutes, now);
    note_reading(account, FINDING_PCIE_NARROW, readings->pcie_max_width - readings->pcie_width,
                 ten_minutes, now);
    note_reading(account, FINDING_HOT,
                 readings->memory_temperature_celsius - readings->memory_temperature_limit_celsius,
                 ten_minutes, now);
    note_reading(account, FINDING_PCIE_ERRORS,
                 rise_of(&account->pcie_errors, readings->pcie_errors), DAY, now);
    note_reading(account, FINDING_LINK_ERRORS,
                 rise_of(&account->link_errors, readings->link_errors), DAY, now);
    for (int32_t i = 0; i < telemetry->event_count; i++) {
        const struct driver_event *event = &telemetry->events[i];
        if (event->severity >= SEVERITY_WARNING && event->last_at > account->cleared_at)
            must_open(account,
                      event->severity == SEVERITY_FATAL ? K(FATAL_EVENT) : K(WARNING_EVENT));
        account->last_event_at = max64(account->last_event_at, event->last_at);
        account->hung &= !account->accusation || !event->reset_by_peer;
    }
}

static void note_vanishing(struct account *account, int64_t now) {
    if (account->vanished_at[0] != UNKNOWN && now - account->vanished_at[0] < 7 * DAY)
        must_open(account, K(FLAPPING));
    account->vanished_at[0] = account->vanished_at[1];
    account->vanished_at[1] = now;
}

static void note_presence(struct account *account, const struct device *device, int64_t now) {
    const enum gpu_access access = device->absent ? ACCESS_MISSING : device->seen.access;
    if (access == ACCESS_MISSING) {
        must_open(account, K(MISSING));
        if (account->in_sight && device->absent)
            note_vanishing(account, now);
        account->let_go |= account->in_sight && !device->absent;
    } else {
        if (account->let_go && access >= ACCESS_BUSY)
            note_vanishing(account, now);
        account->let_go = false;
        account->warrant.may_close |= K(MISSING);
        if (!account->runtime_lacks)
            must_close(account, K(MISSING));
    }
    account->in_sight = access >= ACCESS_BUSY;
}

static void swap_card(struct world *world, int slot) {
    struct account *account = &referee.accounts[slot];
    referee.swaps[slot] = false;
    referee.departed[slot] = *account;
    must_close(&referee.departed[slot], K(MISSING) | K(FLAPPING));
    referee.departed[slot].warrant.may_close |= K(SLOW) | K(PARTIAL_COVERAGE);
    open_account(account);
    account->held = referee.departed[slot].held;
    if ((referee.departed[slot].open | referee.departed[slot].owed) & (K(MISSING) | K(FLAPPING)))
        account->owed = K(MISSING);
    plug(world, slot, referee.cards++);
}

static void watch_inspection(struct world *world) {
    const bool ready = !world->driver_down && world->inspector == INSPECTION_ANSWERED;
    for (int slot = 0; slot < GPUS; slot++) {
        const struct gpu *gpu = gpu_at(world, slot);
        if (ready && referee.swaps[slot] && gpu && gpu->schedule.phase == PHASE_IDLE &&
            !gpu_has_worker(gpu))
            swap_card(world, slot);
        struct account *account = &referee.accounts[slot];
        const struct device *device = &world->devices[slot];
        // Something else may explain the hang.
        account->hung &= !account->accusation || (ready && device->seen.access > ACCESS_BUSY);
        if (!ready || device->absent)
            interrupt_good_minutes(account);
        if (!ready) {
            account->in_sight = account->let_go = false;
            if (world->inspector != INSPECTION_BROKEN)
                account->warrant.may_open |= K(MISSING);
            continue;
        }
        note_presence(account, device, now_in(world).steady);
        if (device->absent)
            continue;
        if (strcmp(account->driver, device->seen.identity.driver) != 0) {
            TEXT_SET(account->driver, device->seen.identity.driver);
            must_close(account, BREAKDOWNS);
            account->hung = false;
        }
        note_telemetry(account, &device->seen.telemetry, now_in(world).steady);
    }
}

static bool repeats_a_failure(const struct account *account, const struct round_plan *plan) {
    for (int kind = 0; kind <= FINDING_DRIVER_ERROR; kind++)
        if ((account->owed & KIND_BIT(kind)) && account->failed_by[kind].seed == plan->seed &&
            account->failed_by[kind].level == plan->level)
            return true;
    return false;
}

static void note_strike(struct account *account, enum fault fault, int64_t now) {
    account->accusation = fault == WRONG     ? K(WRONG_RESULT)
                          : fault == CRASHES ? K(CRASHED)
                          : fault == ERRS    ? K(DRIVER_ERROR)
                                             : K(HUNG);
    account->strikes++;
    if (fault != WRONG)
        return;
    const bool replayed = (account->owed & ROUND_FAILURES) == K(WRONG_RESULT) &&
                          repeats_a_failure(account, &account->plan);
    if (replayed || (account->wrong_results++ > 0 && now - account->wrong_at < 7 * DAY))
        must_open(account, K(WRONG_RESULT));
    account->wrong_at = now;
}

static void note_speed(struct account *account, const struct device *device) {
    const kind_set bad = (device->slow_unit != UNKNOWN ? K(SLOW) : 0) |
                         (device->units_confused ? K(PARTIAL_COVERAGE) : 0);
    account->warrant.may_open |= bad;
    account->as_bad = bad;
    must_close(account, (K(SLOW) | K(PARTIAL_COVERAGE)) & ~bad);
}

static void watch_landing(struct world *world, const struct flight *flight, enum fault fault) {
    struct device *device = flight->device;
    struct account *account = &referee.accounts[device - world->devices];
    const bool advisory =
        flight->gpu->round.plan.advisory || (device->unvalidated && fault != WRONG);
    const bool struck = fault >= WRONG && fault <= UNKILLABLE;
    if (flight->gpu->schedule.discard_round)
        return;
    account->plan = flight->gpu->round.plan;
    account->passed = fault == WORKS || fault == DIES_LEAVING || (struck && advisory);
    if (account->passed || struck)
        account->hung = (fault == HANGS || fault == UNKILLABLE) && !advisory;
    if (struck && !advisory)
        note_strike(account, fault, now_in(world).steady);
    else if (account->passed && !struck)
        note_speed(account, device);
    if (fault == WRONG && advisory && (world->settings.ignore & K(ADVISORY)))
        device->passed_at = world->elapsed;
    account->runtime_lacks |= fault == NOT_IN_RUNTIME;
}

static void hear_opening(struct world *world, struct account *account, const struct gpu *gpu,
                         const struct finding *finding) {
    const kind_set kind = KIND_BIT(finding->kind);
    kind_set may_open = account->warrant.may_open | (account->runtime_lacks ? K(MISSING) : 0);
    if (account->strikes >= 2 || repeats_a_failure(account, &account->plan) ||
        (account->open & ROUND_FAILURES) || account->any_round_pays)
        may_open |= account->accusation;
    if (gpu->worker.stuck)
        may_open |= K(HUNG) | K(ADVISORY);
    if (gpu->health.strikes.count > 0)
        may_open |= K(INTERMITTENT) | K(ADVISORY);
    require(!(account->open & kind) && (may_open & kind));
    require(!finding->escalated || (world->settings.fail_on & kind));
    require(!finding->escalated || kind != K(INTERMITTENT) || account->strikes > 0);
    if (!(account->owed & kind))
        account->failed_by[finding->kind] = account->plan;
    account->any_round_pays |= gpu->worker.stuck;
    account->open |= kind;
    account->escalated |= finding->escalated ? kind : 0;
    referee.ever_opened |= kind;
}

static void hear_closing(struct world *world, struct account *account,
                         const struct finding *finding) {
    const kind_set kind = KIND_BIT(finding->kind);
    kind_set may_close = account->warrant.may_close;
    may_close |= (K(INTERMITTENT) | K(ADVISORY)) & ~account->escalated;
    may_close |= account->runtime_lacks ? K(MISSING) : 0;
    if (finding->close_reason == CLOSE_FAIL_ON)
        account->warrant.may_open |= kind;
    else
        require(may_close & kind);
    require(account->open & kind);
    require(!account->warrant.cleared || finding->close_reason == CLOSE_CLEAR);
    account->owed |= kind & (FAILURES | account->escalated);
    account->open &= ~kind;
    account->escalated &= ~kind;
    referee.ever_closed |= kind;
}

static void hear_finding(void *context, const struct gpu *gpu, const struct finding *finding) {
    struct world *world = context;
    if (getenv("GPUVET_TRACE"))
        print_message("%.6f %s %s %s: %s\n", in_seconds(world->elapsed), gpu->identity.id,
                      name_of(&finding_kind_names, (int)finding->kind),
                      finding->open ? "opened"
                                    : name_of(&close_reason_names, (int)finding->close_reason),
                      finding->message);
    const long slot = strtol(gpu->identity.id + strlen("0000:"), NULL, 16) - 1;
    if (strcmp(gpu->identity.uuid, world->devices[slot].seen.identity.uuid) != 0)
        referee.departed[slot].open &= ~KIND_BIT(finding->kind);
    else if (finding->open)
        hear_opening(world, &referee.accounts[slot], gpu, finding);
    else
        hear_closing(world, &referee.accounts[slot], finding);
}

static void settle_debts(struct account *account, const struct gpu *gpu) {
    if (account->passed && !(account->open & (FAILURES | account->escalated)) &&
        !(account->owed & account->as_bad)) {
        if (account->any_round_pays || repeats_a_failure(account, &account->plan))
            account->owed &= ~ROUND_FAILURES;
        if (account->plan.level == LEVEL_FULL)
            account->owed &= ROUND_FAILURES;
    }
    if (account->warrant.forced)
        account->owed = 0;
    if (gpu && gpu->presence.access == ACCESS_UNSUPPORTED)
        account->owed &= ~K(MISSING);
    if (gpu && !gpu->health.findings.needs_retest && !(account->open & ROUND_FAILURES))
        account->any_round_pays = false;
    if (!gpu || gpu->schedule.phase != PHASE_DIAGNOSING) {
        account->passed = false;
        account->accusation = 0;
    }
}

static bool must_be_kept_out(const struct account *account) {
    return account->owed || (account->open & (FAILURES | account->escalated));
}

static bool has_stuck_worker(const struct world *world, int slot) {
    FOR_EACH_GPU (gpu, world->node)
        if (gpu->worker.stuck &&
            strcmp(gpu->identity.id, world->devices[slot].seen.identity.id) == 0)
            return true;
    return false;
}

static void check_gpu(struct world *world, int slot) {
    struct account *account = &referee.accounts[slot];
    const struct warrant *warrant = &account->warrant;
    const struct gpu *gpu = gpu_at(world, slot);
    const kind_set reopened =
        warrant->must_open | (has_stuck_worker(world, slot) ? K(HUNG) | K(ADVISORY) : 0);
    require(!(warrant->must_close & account->open & ~reopened));
    require(!(referee.departed[slot].warrant.must_close & referee.departed[slot].open));
    settle_debts(account, gpu);
    if (world->node->pause.active) {
        interrupt_good_minutes(account);
        account->in_sight = account->let_go = false;
    }
    if (gpu) {
        const enum state state = reason_state(gpu->published.verdict.reason);
        const int64_t passed_at = world->devices[slot].passed_at;
        require(!(warrant->must_open & ~account->open));
        require(
            !(account->open & world->settings.fail_on & ~account->escalated & ~K(INTERMITTENT)));
        require(gpu->health.strikes.count > 0 || gpu->worker.stuck ||
                !(account->open & ~account->escalated & (K(INTERMITTENT) | K(ADVISORY))));
        require(state == STATE_FAILED || !must_be_kept_out(account));
        require(state != STATE_FAILED || account->open || gpu->health.findings.needs_retest);
        require(state <= STATE_DEGRADED || !(account->open & ~world->settings.ignore));
        require(state != STATE_DEGRADED || (account->open & ~world->settings.ignore));
        require(state != STATE_HEALTHY ||
                (passed_at != UNKNOWN && world->elapsed - passed_at < world->settings.max_age));
        require(state >= reason_state(world->node->verdict.reason));
        require(!account->held || gpu->schedule.phase != PHASE_PROBING);
    } else {
        require(!must_be_kept_out(account) || world->devices[slot].absent || !account->in_sight);
    }
    account->warrant = (struct warrant){0};
    referee.departed[slot].warrant = (struct warrant){0};
}

static void check_rules(struct world *world) {
    require(!world->node->pause.active || workers_in(world) == 0);
    for (int slot = 0; slot < GPUS; slot++) {
        check_gpu(world, slot);
        FOR_EACH_GPU (other, world->node)
            require(world->settings.when_busy != WHEN_BUSY_SKIP_ALL ||
                    !referee.accounts[slot].held || !gpu_at(world, slot) ||
                    other->schedule.phase != PHASE_PROBING);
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
        const struct account *account = &referee.accounts[slot];
        if (!gpu_at(world, slot) || !(must_be_kept_out(account) || account->hung))
            continue;
        status = status ?: status_to_json(world->node, now_in(world));
        const enum consumer first = must_be_kept_out(account) ? CONSUMER_NAGIOS : CONSUMER_PROLOG;
        require(all_refuse(status, &ALL, first) && all_refuse(status, only(world, slot), first));
    }
}

// The world's GPUs are all known by then, and nothing has happened to them.
static void referee_join(struct world *world) {
    for (int slot = 0; slot < GPUS; slot++) {
        open_account(&referee.accounts[slot]);
        open_account(&referee.departed[slot]);
        referee.accounts[slot].in_sight = true;
        referee.swaps[slot] = false;
    }
    referee.cards = GPUS;
    world->observer = (struct node_observer){.finding = hear_finding, .context = world};
    world->node->observer = world->observer;
    world->before_inspection = watch_inspection;
    world->before_landing = watch_landing;
    world->check = check_rules;
}
