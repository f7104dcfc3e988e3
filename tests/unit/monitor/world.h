// Runs the monitor's rules in simulated time. A `world` stands in for the supervisor, the
// inspector, the workers and the hardware.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "monitor/evaluate.h"
#include "monitor/schedule/commands.h"
#include "monitor/schedule/schedule.h"
#include "monitor/status.h"
#include "monitor/store/format.h"

#define INTERVAL (5 * MINUTE)
#define ROUND_TIME (300 * MILLISECOND)
#define INSPECTION_TIME (20 * MILLISECOND)

enum { MAX_DEVICES = 64, UNITS = 4, ALWAYS = -1 };

// What happens to a worker. A fault of the GPU strikes in the probe `shuffle`.
enum fault {
    WORKS,
    WRONG,
    HANGS,
    CRASHES,
    DRIVER_ERROR,
    UNKILLABLE,
    NO_CODE,
    DENIED,
    NOT_IN_RUNTIME,
    NO_MEMORY,
    KILLED,
    SUSPENDED,
    TRUNCATED_PROGRAM, // it dies while loading
    CRASHES_ON_EXIT,
    FAULT_COUNT,
};

struct device {
    struct gpu_inspection seen;
    bool absent;
    enum fault fault;
    int times; // how many more rounds have the fault, or ALWAYS
    bool skips_shuffle, refuses_shuffle, units_confused;
    bool unvalidated;    // no real GPU of its kind has run `shuffle`
    bool job_interferes; // a job that starts in mid-round makes the round hang
    int32_t units_wrong, units_covered, slow_unit;
    double bandwidth;

    int rounds;
    int64_t passed_at; // by the world's own clock; UNKNOWN if never
    struct round_plan plan;
    struct moment started;
};

struct fake_worker {
    struct gpu *gpu; // NULL for an unused entry
    struct device *device;
    enum fault fault;
    int64_t ends_at;
};

struct world {
    struct settings settings;
    struct node *node;
    int64_t elapsed, booted, wall_offset;
    int boots;
    struct device devices[MAX_DEVICES];
    int device_count;
    bool driver_down;
    enum inspection_result inspector;
    bool inspector_sticks;
    bool has_disk; // so it keeps a log of changes, and `check` must mark revisions as saved
    struct fake_worker workers[MAX_DEVICES];
    int64_t inspection_ends_at;
    int inspections, wakeups, most_workers;
    int64_t inspection_age;
    struct driver_event switch_event; // if it has a name
    struct node_observer observer;
    void (*check)(struct world *world);             // after each pass of the event loop
    void (*before_inspection)(struct world *world); // as the inspector looks
    int64_t (*before_worker_start)(struct world *world, struct device *device); // gives its time
    void (*before_worker_end)(struct world *world, const struct fake_worker *worker,
                              enum fault fault);
};

static const struct gpu_names ALL;

static inline struct moment now_in(const struct world *world) {
    return (struct moment){.wall = world->wall_offset + world->elapsed,
                           .steady = world->node->booted_at + world->elapsed - world->booted};
}

static inline void insert_card(struct world *world, int slot, int card) {
    struct device *device = &world->devices[slot];
    *device = (struct device){.units_wrong = 1,
                              .units_covered = UNITS,
                              .slow_unit = UNKNOWN,
                              .bandwidth = 1e12,
                              .passed_at = UNKNOWN};
    record_init(&gpu_inspection_record, &device->seen);
    struct gpu_identity *identity = &device->seen.identity;
    TEXT_FORMAT(identity->id, "0000:%02x:00.0", slot + 1);
    TEXT_SET(identity->card, identity->id);
    TEXT_FORMAT(identity->uuid, "GPU-%d", card);
    TEXT_SET(identity->driver, "1.0");
    identity->platform = PLATFORM_AMD;
    identity->units = UNITS;
    device->seen.access = ACCESS_IDLE;
    if (slot >= world->device_count)
        world->device_count = slot + 1;
}

static inline void inject_fault(struct world *world, int slot, enum fault fault, int times) {
    world->devices[slot].fault = fault;
    world->devices[slot].times = times;
}

static inline struct driver_event *log_event(struct world *world, int slot, const char *name,
                                             enum severity severity) {
    struct telemetry *telemetry = &world->devices[slot].seen.telemetry;
    struct driver_event *event = &telemetry->events[severity];
    for (; telemetry->event_count <= (int)severity; telemetry->event_count++)
        telemetry->events[telemetry->event_count] = (struct driver_event){"routine"};
    *event = (struct driver_event){"", severity, 1, world->elapsed - world->booted};
    TEXT_SET(event->name, name);
    return event;
}

static inline struct gpu *gpu_at(const struct world *world, int slot) {
    FOR_EACH_GPU (gpu, world->node)
        if (gpu_is_watched(world->node, gpu) &&
            strcmp(gpu->identity.id, world->devices[slot].seen.identity.id) == 0)
            return gpu;
    return NULL;
}

static inline const struct gpu_names *names_of(const struct world *world, int slot) {
    static struct gpu_names names = {.count = 1};
    TEXT_SET(names.names[0], world->devices[slot].seen.identity.id);
    return &names;
}

static inline void send(struct gpu *gpu, struct message message) {
    assert_int_equal(round_add_message(&gpu->round, &message), 0);
}

static inline void send_end(struct gpu *gpu, enum ending ending) {
    send(gpu, (struct message){MESSAGE_END, .end = {ending, "the cause"}});
}

static inline void send_results(const struct fake_worker *worker) {
    const struct device *device = worker->device;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        struct probe_report report = {probe, RESULT_PASS, .cases = 1,
                                      .units_covered = device->units_covered};
        if (probe == PROBE_shuffle && worker->fault == WRONG) {
            report.result = RESULT_FAIL;
            report.units_wrong = device->units_wrong;
            report.advisory = device->unvalidated && device->units_wrong == UNITS;
            report.evidence = (struct evidence){.case_name = "xor", .unit = 2, .lane = 63};
        }
        if (probe == PROBE_shuffle && device->skips_shuffle)
            report.result = RESULT_SKIPPED;
        if (probe == PROBE_shuffle && device->refuses_shuffle)
            report.result = RESULT_UNSUPPORTED;
        if (worker->gpu->round.plan.probes & PROBE_BIT(probe))
            send(worker->gpu, (struct message){MESSAGE_PROBE, .probe = report});
    }
    struct message measured = {MESSAGE_MEASUREMENTS, .measurements = {.unit_count = UNITS}};
    for (int32_t unit = 0; unit < UNITS; unit++)
        measured.measurements.units[unit] =
            (struct unit_report){unit, true, false, unit == device->slow_unit ? 2000 : 1000};
    measured.measurements.rates[measured.measurements.rate_count++] =
        (struct rate){"memory", RATE_BYTES, device->bandwidth};
    measured.measurements.units_confused = device->units_confused;
    send(worker->gpu, measured);
    send_end(worker->gpu, ENDING_DONE);
}

static inline struct process_end send_round(struct world *world, struct fake_worker *worker) {
    static const enum ending endings[] = {
        [DRIVER_ERROR] = ENDING_DRIVER_ERROR,
        [NO_CODE] = ENDING_UNSUPPORTED,
        [DENIED] = ENDING_PERMISSION_DENIED,
        [NO_MEMORY] = ENDING_OUT_OF_MEMORY,
    };
    struct gpu *gpu = worker->gpu;
    enum fault fault = worker->fault;
    if (worker->device->job_interferes && worker->device->seen.access == ACCESS_BUSY)
        fault = HANGS;
    if (world->before_worker_end)
        world->before_worker_end(world, worker, fault);
    if (fault == TRUNCATED_PROGRAM)
        return process_end_by_signal(SIGBUS, "");
    send(gpu, (struct message){MESSAGE_STARTED});
    if (fault == SUSPENDED)
        return (struct process_end){ENDING_HOST_ERROR};
    if (fault == NOT_IN_RUNTIME) {
        send_end(gpu, ENDING_MISSING);
        return process_end_by_exit(0, "");
    }
    send(gpu, (struct message){MESSAGE_DEVICE, .device = {64, UNITS, "HIP"}});
    send(gpu, (struct message){MESSAGE_STEP,
                               .step = {PROBE_shuffle, true, worker->device->unvalidated}});
    if (fault == HANGS || fault == UNKILLABLE)
        return (struct process_end){ENDING_HUNG, .message = "gave no answer",
                                    .stuck = fault == UNKILLABLE};
    if (fault == CRASHES || fault == KILLED)
        return process_end_by_signal(fault == KILLED ? SIGKILL : SIGSEGV, "");
    if (fault == WORKS || fault == WRONG || fault == CRASHES_ON_EXIT)
        send_results(worker);
    else
        send_end(gpu, endings[fault]);
    if (fault == WORKS || fault == CRASHES_ON_EXIT)
        worker->device->passed_at = world->elapsed;
    if (fault == CRASHES_ON_EXIT)
        return process_end_by_signal(SIGSEGV, "");
    return process_end_by_exit(0, "");
}

static inline void end_worker(struct world *world, struct fake_worker *worker,
                              struct process_end end) {
    schedule_handle_worker_end(world->node, worker->gpu, &end, now_in(world));
    worker->ends_at = NEVER;
    if (!end.stuck)
        worker->gpu = NULL;
}

static inline void start_worker(struct world *world, struct gpu *gpu) {
    int slot = 0, place = 0;
    while (strcmp(world->devices[slot].seen.identity.id, gpu->identity.id) != 0)
        slot++;
    while (world->workers[place].gpu)
        place++;
    struct device *device = &world->devices[slot];
    device->rounds++;
    device->plan = gpu->round.plan;
    device->started = now_in(world);
    const int64_t time =
        world->before_worker_start ? world->before_worker_start(world, device) : ROUND_TIME;
    const enum fault fault = device->times != 0 ? device->fault : WORKS;
    device->times -= device->times > 0;
    const bool waits = fault == HANGS || fault == UNKILLABLE;
    world->workers[place] = (struct fake_worker){
        gpu, device, fault, world->elapsed + (waits ? world->settings.timeout : time)};
    assert_false(gpu_has_worker(gpu));
    gpu->worker = (struct worker){.pid = 1000 + place};
}

static inline void finish_inspection(struct world *world) {
    static struct gpu_inspection gpus[MAX_DEVICES];
    if (world->before_inspection)
        world->before_inspection(world);
    struct inspection inspection = {PLATFORM_AMD, world->inspector, {DRIVER_READY}, gpus};
    if (world->driver_down || world->inspector != INSPECTION_ANSWERED)
        inspection.driver = (struct driver_info){DRIVER_UNAVAILABLE, .message = "it is down"};
    for (int i = 0; i < world->device_count && inspection.driver.status == DRIVER_READY; i++)
        if (!world->devices[i].absent)
            gpus[inspection.gpu_count++] = world->devices[i].seen;
    if (*world->switch_event.name)
        inspection.driver.events[inspection.driver.event_count++] = world->switch_event;
    inspection.age = world->inspection_age;
    world->inspection_age = 0;
    world->inspection_ends_at = NEVER;
    schedule_handle_inspection(world->node, PLATFORM_AMD, &inspection, world->inspector_sticks,
                               now_in(world));
}

static inline int workers_in(const struct world *world) {
    int count = world->inspection_ends_at != NEVER;
    for (int i = 0; i < MAX_DEVICES; i++)
        count += world->workers[i].gpu && world->workers[i].ends_at != NEVER;
    return count;
}

static inline void run_event_loop(struct world *world) {
    struct node *node = world->node;
    schedule_advance(node, now_in(world));
    for (struct fake_worker *worker = world->workers; worker < world->workers + MAX_DEVICES;
         worker++)
        if (worker->gpu && worker->ends_at != NEVER &&
            schedule_wants_round_stopped(node, worker->gpu))
            end_worker(world, worker, (struct process_end){ENDING_YIELDED});
    if (node->pause.active && world->inspection_ends_at != NEVER) {
        world->inspection_ends_at = NEVER;
        schedule_handle_inspection(node, PLATFORM_AMD, NULL, false, now_in(world));
    }
    schedule_advance(node, now_in(world));
    for (struct gpu *gpu; (gpu = schedule_next_round(node, now_in(world)));)
        start_worker(world, gpu);
    if (schedule_next_inspection(node, now_in(world)) == PLATFORM_AMD) {
        world->inspection_ends_at = world->elapsed + INSPECTION_TIME;
        world->inspections++;
    }
    evaluate_node(node, now_in(world));
    if (workers_in(world) > world->most_workers)
        world->most_workers = workers_in(world);
    if (world->check)
        world->check(world);
}

static inline void pass_time(struct world *world, int64_t duration) {
    const int64_t end = world->elapsed + duration;
    for (run_event_loop(world); world->elapsed < end; run_event_loop(world)) {
        const int64_t sleep = schedule_next_wake(world->node, now_in(world)) - now_in(world).steady;
        assert_true(sleep > 0);
        int64_t next = min64(time_after(world->elapsed, sleep), world->inspection_ends_at);
        for (int i = 0; i < MAX_DEVICES; i++)
            if (world->workers[i].gpu)
                next = min64(next, world->workers[i].ends_at);
        world->wakeups += next <= end;
        world->elapsed = min64(next, end);

        if (world->inspection_ends_at <= world->elapsed)
            finish_inspection(world);
        for (struct fake_worker *each = world->workers; each < world->workers + MAX_DEVICES; each++)
            if (each->gpu && each->ends_at <= world->elapsed)
                end_worker(world, each, send_round(world, each));
    }
}

// Long enough for any round and its retries, and short of the next inspection.
static inline void finish_rounds(struct world *world) {
    pass_time(world, 25 * SECOND);
}

static inline void free_stuck_workers(struct world *world) {
    for (struct fake_worker *each = world->workers; each < world->workers + MAX_DEVICES; each++)
        if (each->gpu && each->ends_at == NEVER)
            end_worker(world, each, (struct process_end){ENDING_HUNG});
}

static inline void start_daemon(struct world *world, const char *stored) {
    const struct moment now = {world->wall_offset + world->elapsed, world->elapsed - world->booted};
    node_free(world->node);
    world->node = node_new(&world->settings, (uint64_t)world->elapsed, now);
    TEXT_FORMAT(world->node->boot_id, "boot %d", world->boots);
    world->node->observer = world->observer;
    if (stored)
        assert_int_equal(stored_restore(world->node, stored, now), 0);
    world->node->storing = world->has_disk;
    if (world->has_disk)
        change_log_open(&world->node->changes, now);
    world->inspection_ends_at = NEVER;
    memset(world->workers, 0, sizeof world->workers);
    int stuck = 0;
    FOR_EACH_GPU (gpu, world->node) {
        if (gpu->worker.stuck)
            world->workers[stuck++] = (struct fake_worker){.gpu = gpu, .ends_at = NEVER};
        else
            gpu->worker.pid = UNKNOWN;
    }
    run_event_loop(world);
}

static inline void restart(struct world *world, int64_t downtime) {
    CLEANUP(freep) char *stored = stored_format(world->node);
    world->elapsed += downtime;
    start_daemon(world, stored);
}

static inline void reboot(struct world *world) {
    world->boots++;
    world->switch_event.name[0] = '\0';
    world->booted = world->elapsed + MINUTE;
    for (int i = 0; i < world->device_count; i++) {
        record_init(&telemetry_record, &world->devices[i].seen.telemetry);
        world->devices[i].passed_at = UNKNOWN;
    }
    restart(world, 2 * MINUTE);
}

static inline void reload(struct world *world) {
    schedule_apply_settings(world->node, &world->settings, now_in(world));
    run_event_loop(world);
}

// Default settings, and a daemon that has just started, 10 s past a multiple of the interval.
static inline struct world *world_new(int gpus) {
    struct world *world = calloc(1, sizeof *world);
    world->settings = (struct settings){
        .platforms[PLATFORM_AMD] = true,
        .sysfs = "/sys",
        .driver_grace = 2 * MINUTE,
        .interval = INTERVAL,
        .full_interval = DAY,
        .max_age = 7 * DAY,
        .timeout = 5 * SECOND,
        .start_timeout = MINUTE,
    };
    world->elapsed = 10 * SECOND;
    world->wall_offset = 20000 * DAY;
    for (int i = 0; i < gpus; i++)
        insert_card(world, i, i);
    start_daemon(world, NULL);
    return world;
}

static inline void world_free(struct world *world) {
    node_free(world->node);
    free(world);
}

DEFINE_CLEANUP(struct world *, world_free)
#define WORLD(gpus) CLEANUP(world_freep) struct world *world = ((void)state, world_new(gpus))

static inline const char *verdict_text(const struct verdict *verdict) {
    static char text[64];
    TEXT_FORMAT(text, "%s/%s", name_of(&verdict_state_names, (int)reason_state(verdict->reason)),
                name_of(&verdict_reason_names, (int)verdict->reason));
    return text;
}

static inline bool message_has(const struct gpu *gpu, const char *words) {
    return gpu && strstr(gpu->published.verdict.message, words);
}

#define assert_gpu(slot, expected)                                                                 \
    assert_string_equal(verdict_text(&gpu_at(world, slot)->published.verdict), expected)
#define assert_node(expected) assert_string_equal(verdict_text(&world->node->verdict), expected)
#define assert_message_has(slot, words) assert_true(message_has(gpu_at(world, slot), words))
