// What must hold after any sequence of events. Each seed is one sequence, and model.h,
// cards_model.h and change_rules.h have the rules. GPUVET_SEEDS asks for more of them, and
// GPUVET_TRACE for a line on each finding.

#include "tests/unit/monitor/card_events.h"
#include "tests/unit/monitor/change_rules.h"

#ifdef __SANITIZE_ADDRESS__ // which makes each seed eight times as slow
enum { SEEDS = 40, EVENTS = 150 };
#else
enum { SEEDS = 150, EVENTS = 150 };
#endif

// Two ticks, a request and two retests, and retries among them. More would be a loop.
enum { MOST_ROUNDS_IN_A_WAIT = 16 };

static int seeds = SEEDS;

// Most waits are as short as rounds, so that events land in every phase of one.
static void wait_a_while(struct world *world) {
    static const int64_t scales[] = {MILLISECOND / 4, 3 * MILLISECOND, 60 * MILLISECOND,
                                     5 * SECOND};
    const int slot = random_below(2) ? 0 : random_below(4 * GPUS);
    if (slot < GPUS && random_below(2)) {
        node_request_rounds(world->node, names_of(world, slot), LEVEL_QUICK, now_in(world));
        pass_time(world, INSPECTION_TIME);
    } else {
        pass_time(world, random_below(100) * scales[random_below(ARRAY_SIZE(scales))]);
    }
    // The moment after a worker's end is too short to be hit by chance.
    while (slot < GPUS && gpu_at(world, slot) &&
           gpu_at(world, slot)->schedule.phase == PHASE_PROBING)
        pass_time(world, INSPECTION_TIME / 2);
}

static void stop_and_start(struct world *world) {
    const bool reboots = random_below(3) == 0;
    for (int slot = 0; slot < GPUS; slot++)
        note_restart(&model.cards[slot], reboots);
    if (reboots)
        reboot(world);
    else
        restart(world, random_below(4) ? random_below(3000) * SECOND : random_below(9) * DAY);
}

static void hold_or_release(struct world *world, int slot) {
    const bool holds = random_below(2),
               for_all = !holds || random_below(3) == 0 || !gpu_at(world, slot);
    if (holds)
        node_hold(world->node, for_all ? &ALL : names_of(world, slot), "job", now_in(world));
    else
        node_release(world->node, &ALL, "job");
    for (int each = 0; each < GPUS; each++)
        if (for_all || each == slot)
            model.cards[each].held = holds;
}

// What jobs and operators do to a sound node.
static void harmless_event(struct world *world) {
    const int slot = random_below(2) ? 0 : random_below(GPUS);
    struct gpu_inspection *seen = &world->devices[slot].seen;
    const struct gpu *gpu = gpu_at(world, slot);
    switch (biased_random(14)) {
    case 0:
        seen->access = ACCESS_BUSY;
        break;
    case 1:
    case 2: // a job that has disturbed a round is still there to be seen
        if (gpu && gpu->schedule.phase == PHASE_IDLE)
            seen->access = ACCESS_IDLE;
        break;
    case 3:
    case 4:
    case 5:
        hold_or_release(world, slot);
        break;
    case 6:
        node_pause(world->node, random_below(2) ? UNKNOWN : random_below(600) * SECOND + 1, "",
                   now_in(world));
        break;
    case 7:
    case 8:
        schedule_resume(world->node, now_in(world));
        break;
    case 9:
        stop_and_start(world);
        break;
    case 10:
        world->wall_offset += (random_below(2001) - 1000) * HOUR / 7;
        break;
    case 11:
        world->settings.when_busy = random_below(4) ? WHEN_BUSY_SKIP : WHEN_BUSY_SKIP_ALL;
        reload(world);
        break;
    default:
        node_request_rounds(world->node, names_of(world, slot), (enum level)random_below(2),
                            now_in(world));
    }
}

// A crash with an explanation, which only the inspection after it can find.
static void explain_crash(struct world *world, const struct fake_worker *worker, enum fault fault) {
    const int slot = (int)(worker->device - world->devices);
    if (fault == CRASHES && random_below(2))
        log_event(world, slot, "hive reset", SEVERITY_APPLICATION)->reset_by_peer = true;
    else if (fault == CRASHES)
        worker->device->seen.access = ACCESS_PERMISSION_DENIED;
}

static void harmless_event_or_fault_of_the_host(struct world *world) {
    static const enum fault faults[] = {
        NO_CODE, DENIED, NO_MEMORY, KILLED, SUSPENDED, TRUNCATED_PROGRAM, CRASHES_ON_EXIT, CRASHES};
    const int slot = random_below(GPUS), choice = random_below(8);
    if (choice < 2)
        inject_fault(world, slot, faults[random_below(ARRAY_SIZE(faults))], 1 + random_below(3));
    else if (choice == 2)
        log_event(world, slot, "xid 999", SEVERITY_UNKNOWN);
    else
        harmless_event(world);
}

// A count rises, falls, vanishes or comes back; a flag is set, unset or vanishes.
static void change_reading(struct readings *readings) {
    double *const counts[] = {&readings->ecc_uncorrected, &readings->ecc_corrected,
                              &readings->pcie_errors, &readings->link_errors};
    double *const flags[] = {&readings->remap_failed,  &readings->reset_required,
                             &readings->remap_pending, &readings->throttled,
                             &readings->fabric_failed, &readings->memory_unrepairable};
    const double level = random_below(4) == 0 ? NAN : (double)(random_below(3) == 0);
    const int choice = biased_random(14);
    readings->temperature_celsius = 40;
    readings->temperature_limit_celsius = readings->memory_temperature_limit_celsius = 95;
    readings->pcie_max_width = 16;
    if (choice < 4)
        *counts[choice] = isnan(level) ? NAN : random_below(4) * 1e8;
    else if (choice < 10)
        *flags[choice - 4] = level;
    else if (choice == 10)
        readings->memory_unowned_bytes = 1e10 * level;
    else if (choice == 11)
        readings->temperature_celsius = readings->memory_temperature_celsius = NAN;
    else if (choice == 12)
        readings->pcie_width = 16 - 8 * level;
    else
        readings->memory_temperature_celsius = 60 + 44 * level;
}

static kind_set some_kinds_that_degrade(void) {
    return (kind_set)nrand48(random_state) & (KIND_BIT(FINDING_KIND_COUNT) - 1) & ~FAILURES;
}

static void change_settings(struct world *world) {
    struct settings *settings = &world->settings;
    settings->advisory = random_below(5) ? 0 : ALL_PROBES;
    settings->fail_on = random_below(3) ? 0 : some_kinds_that_degrade();
    settings->ignore =
        random_below(2) ? 0 : some_kinds_that_degrade() & ~settings->fail_on & ~K(INTERMITTENT);
    reload(world);
}

static void clear(struct world *world, int slot, bool force) {
    for (int each = 0; each < GPUS; each++)
        if (slot == UNKNOWN ? is_remembered(world, each) : each == slot && gpu_at(world, slot)) {
            world->devices[each].passed_at = UNKNOWN;
            note_clear(world, &model.cards[each], force);
        }
    node_clear(world->node, slot == UNKNOWN ? &ALL : names_of(world, slot), force, now_in(world));
}

static void fault_of_a_card(struct world *world, int slot) {
    struct device *device = &world->devices[slot];
    switch (biased_random(12)) {
    case 0:
    case 1:
    case 2:
        inject_fault(world, slot,
                     (enum fault)random_below(random_below(2) ? UNKILLABLE : FAULT_COUNT),
                     random_below(4) - 1);
        break;
    case 3:
    case 4:
        device->absent = !device->absent;
        schedule_inspect_now(world->node);
        break;
    case 5:
        device->seen.access =
            random_below(2) ? ACCESS_IDLE : (enum gpu_access)random_below(ACCESS_IDLE);
        break;
    case 6:
        device->slow_unit = random_below(2) ? UNKNOWN : 1;
        device->units_confused = random_below(2);
        device->unvalidated = random_below(6) == 0;
        break;
    case 7:
        if (random_below(2))
            log_event(world, slot, "xid", (enum severity)random_below(SEVERITY_FATAL + 1));
        else
            device->seen.telemetry.event_count = 0; // the log is rotated
        break;
    default:
        change_reading(&device->seen.telemetry.readings);
    }
}

// Single random events seldom produce these combinations.
static void two_events_at_once(struct world *world, int slot) {
    if (random_below(2)) {
        world->devices[slot].absent = !world->devices[slot].absent;
        stop_and_start(world);
        return;
    }
    inject_fault(world, slot, HANGS, 1);
    node_request_rounds(world->node, names_of(world, slot), LEVEL_QUICK, now_in(world));
    pass_time(world, INSPECTION_TIME + world->settings.timeout);
    if (random_below(2))
        hold_or_release(world, slot);
    else
        node_pause(world->node, MINUTE, "", now_in(world));
}

static void any_event(struct world *world) {
    // Most trouble is one card's, so that faults meet.
    const int slot = random_below(2) ? 0 : random_below(GPUS), choice = biased_random(40);
    if (choice < 16) {
        fault_of_a_card(world, slot);
    } else if (choice < 19) {
        clear(world, random_below(3) ? slot : UNKNOWN, random_below(5) == 0);
    } else if (choice == 19) {
        world->driver_down = random_below(5) == 0;
        world->inspector =
            random_below(4) ? INSPECTION_ANSWERED : (enum inspection_result)random_below(3);
    } else if (choice == 20) {
        TEXT_FORMAT(world->devices[slot].seen.identity.driver, "%d.0", 1 + random_below(2));
    } else if (choice == 21) {
        free_stuck_workers(world);
        change_settings(world);
    } else if (choice == 22 && random_below(2)) {
        model.swaps[slot] = true;
    } else if (choice == 22 && gpu_at(world, slot)) {
        must_open(&model.cards[slot], K(REPORTED));
        node_fail(world->node, names_of(world, slot), "NaNs", now_in(world));
    } else if (choice == 23) {
        two_events_at_once(world, slot);
    } else {
        harmless_event(world);
    }
}

static void run_random_events(struct world *world, void (*event)(struct world *)) {
    random_start(model.seed);
    world->settings.max_age = 20 * MINUTE;
    world->settings.full_interval = 47 * MINUTE;
    reload(world);
    for (int i = 0; i < EVENTS; i++) {
        event(world);
        run_event_loop(world);
        check_consumers(world);
        for (int slot = 0; slot < GPUS; slot++)
            world->devices[slot].rounds = 0;
        wait_a_while(world);
        for (int slot = 0; slot < GPUS; slot++)
            require(world->devices[slot].rounds <= MOST_ROUNDS_IN_A_WAIT);
    }
}

static void check_nothing_failed(struct world *world) {
    check_rules(world);
    require(reason_state(world->node->verdict.reason) != STATE_FAILED);
    FOR_EACH_GPU (gpu, world->node)
        require(gpu->health.strikes.count == 0 && gpu->health.findings.count == 0);
}

static void no_job_pause_or_fault_of_the_host_ever_fails_a_gpu(void **state) {
    for (model.seed = 0; model.seed < seeds; model.seed++) {
        WORLD(GPUS);
        finish_rounds(world);
        model_attach(world);
        world->check = check_nothing_failed;
        world->before_worker_end = explain_crash;
        for (int slot = 0; slot < GPUS; slot++)
            world->devices[slot].job_interferes = true;
        run_random_events(world, harmless_event_or_fault_of_the_host);
    }
}

static void repair_device(struct device *device) {
    struct readings *readings = &device->seen.telemetry.readings;
    device->absent = device->units_confused = false;
    device->times = 0;
    device->slow_unit = UNKNOWN;
    device->seen.access = ACCESS_IDLE;
    readings->ecc_uncorrected = readings->ecc_corrected = readings->pcie_errors =
        readings->link_errors = readings->remap_failed = readings->reset_required =
            readings->remap_pending = readings->throttled = readings->fabric_failed = 0;
    readings->memory_unrepairable = readings->memory_unowned_bytes = 0;
    readings->pcie_width = readings->pcie_max_width = 16;
    readings->temperature_celsius = 40;
    readings->memory_temperature_celsius = 60;
    readings->memory_temperature_limit_celsius = 95;
}

// With one `clear`, and no --force.
static void repair_and_require_recovery(struct world *world) {
    world->driver_down = false;
    world->inspector = INSPECTION_ANSWERED;
    for (int slot = 0; slot < GPUS; slot++) {
        repair_device(&world->devices[slot]);
        model.cards[slot].held = false;
    }
    node_release(world->node, &ALL, "job");
    schedule_resume(world->node, now_in(world));
    pass_time(world, MINUTE);
    free_stuck_workers(world);
    pass_time(world, MINUTE);
    clear(world, UNKNOWN, false);
    pass_time(world, MINUTE);
    for (int slot = 0; slot < GPUS; slot++) {
        require(reason_state(gpu_at(world, slot)->published.verdict.reason) >= STATE_DEGRADED);
        note_restart(&model.cards[slot], false);
    }
    restart(world, DAY);
    pass_time(world, 11 * MINUTE);
    for (int slot = 0; slot < GPUS; slot++)
        require(gpu_at(world, slot)->published.verdict.reason == REASON_OK &&
                !model.cards[slot].open);
}

static void findings_follow_the_model_and_a_repaired_gpu_recovers(void **state) {
    for (model.seed = 0; model.seed < seeds; model.seed++) {
        WORLD(GPUS);
        finish_rounds(world);
        model_attach(world);
        run_random_events(world, any_event);

        const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
        for (int seconds = 0; !node_request_is_complete(world->node, &ALL, ticket, LEVEL_QUICK);
             seconds++) {
            require(seconds < 60);
            pass_time(world, SECOND);
        }
        repair_and_require_recovery(world);
    }
    // No job reports here: job_reports.c has the properties of that kind.
    const kind_set kinds = KIND_BIT(FINDING_KIND_COUNT) - 1 - KIND_BIT(FINDING_JOB_WRONG_RESULT);
    assert_int_equal(model.ever_opened, kinds);
    assert_int_equal(model.ever_closed, kinds);
}

static void cards_keep_their_failures_until_they_pass_what_found_them(void **state) {
    for (model.seed = 0; model.seed < seeds; model.seed++) {
        WORLD(0);
        run_card_events(world, EVENTS / 2);
    }
}

int main(void) {
    const char *more = getenv("GPUVET_SEEDS");
    if (more)
        seeds = (int)strtol(more, NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_whose_clock_steps_has_the_verdicts_of_one_whose_clock_does_not),
        cmocka_unit_test(whenever_a_kill_comes_the_history_and_the_hook_catch_up),
        cmocka_unit_test(lost_verdicts_and_excluded_failures_are_never_overlooked),
        cmocka_unit_test(cards_keep_their_failures_until_they_pass_what_found_them),
        cmocka_unit_test(findings_follow_the_model_and_a_repaired_gpu_recovers),
        cmocka_unit_test(no_job_pause_or_fault_of_the_host_ever_fails_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
