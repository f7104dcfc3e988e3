#include "worker/burn/burn.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "probes/harness/injection.h"
#include "worker/burn/memory.h"
#include "worker/burn/phase_schedule.h"
#include "worker/burn/slice.h"
#include "worker/burn/totals.h"
#include "worker/gpu.h"

// Load stays on, or off, for one to two times this long.
static const double STEP_SECONDS = 1;
// A slice that waits longer than this was suspended. The excess does not count as burn time.
static const double LONGEST_WAIT = 10;

enum stream { STREAM_SLICES = 6, STREAM_FRACTIONS };

struct burn_worker {
    const struct probe_request *request;
    struct round_context round;
    struct phase_schedule schedule;
    struct totals totals;
    struct burn_memory memory;
    struct burn_slice slices[2]; // one runs while the other is prepared
    uint32_t slices_planned, fractions_drawn;
    probe_set live; // probes that are supported here and have not failed
    probe_set sent; // those that were reported before the end
    bool warm;      // the first round is over
    // A selftest ends with an extra slice, in case it has not injected yet.
    bool needs_injection_slice;
    double inject_at, rest_at;

    bool failed;
    bool has_wrong; // even an advisory one; the next two say how to replay it
    enum level wrong_level;
    int64_t wrong_seed;
};

// A random number from 0 to 1. It differs between GPUs even if they have the same seed.
static double random_fraction(struct burn_worker *burn) {
    const uint64_t seed =
        draw((uint64_t)burn->request->seed, STREAM_FRACTIONS, (uint32_t)burn->request->gpu.index);
    return (double)(draw(seed, 0, burn->fractions_drawn++) >> 11) * 0x1p-53;
}

static double elapsed(const struct burn_worker *burn) {
    return burn_totals(&burn->totals.progress).seconds;
}

static void choose_slice(struct burn_worker *burn, struct burn_slice *slice) {
    uint32_t possible = 0;
    for (enum burn_phase phase = 0; phase < BURN_PHASE_COUNT; phase++)
        possible |= (uint32_t)(slice_probes(phase, burn->live) != 0) << phase;
    slice_clear(slice);
    slice->device = &burn->round.device;
    slice->phase = phase_schedule_next(&burn->schedule, elapsed(burn), possible);
    if (slice->phase == BURN_PHASE_COUNT && burn->needs_injection_slice) {
        burn->needs_injection_slice = false;
        slice->phase = slice_probes(BURN_MEMORY, burn->live) ? BURN_MEMORY : BURN_ROUND;
    }
    slice->phase_ends = fmin(burn->schedule.slot_ends, burn->schedule.length);

    struct probe_request *request = &slice->request;
    *request = *burn->request;
    request->selftest = false;
    request->probes = slice->phase == BURN_PHASE_COUNT ? 0 : slice_probes(slice->phase, burn->live);
    request->level = slice->phase == BURN_ROUND ? LEVEL_QUICK : LEVEL_FULL;
    request->seed = (int64_t)(draw((uint64_t)request->seed, STREAM_SLICES, burn->slices_planned++) %
                              SEED_LIMIT);
}

static void record_report(struct burn_worker *burn, const struct burn_slice *slice,
                          const struct probe_report *report, int64_t seed) {
    totals_add_report(&burn->totals, slice->phase, report);
    if (report->result != RESULT_PASS)
        burn->live &= ~PROBE_BIT(report->probe);
    if (report->result != RESULT_FAIL || burn->failed)
        return;
    const probe_set advisory = burn->request->advisory == UNKNOWN ? 0 : burn->request->advisory;
    burn->failed = !report->advisory && !(advisory & PROBE_BIT(report->probe));
    if (burn->failed || !burn->has_wrong) {
        burn->wrong_level = slice->request.level;
        burn->wrong_seed = seed;
    }
    burn->has_wrong = true;
    // The burn goes on after an advisory result, which would be lost if the burn were stopped.
    if (!burn->failed && !(burn->sent & PROBE_BIT(report->probe))) {
        message_send(MESSAGE_PROBE, &burn->totals.reports[report->probe]);
        burn->sent |= PROBE_BIT(report->probe);
    }
}

static bool should_continue(const struct burn_worker *burn) {
    return !burn->failed && !burn->round.device.failed;
}

static void inject_bit_flip(struct burn_worker *burn, struct plan *plan, enum probe_id id) {
    struct probe_report report = {.probe = id, .planted_unit = UNKNOWN};
    injection_add(plan, &burn->round.unit_log, &report);
    for (size_t i = 0; i < plan->count; i++)
        plan->tests[i].inject_once = true;
    char *planted = burn->totals.progress.planted;
    text_format(planted, GPU_NAME_SIZE, "%s", name_of(&probe_names, (int)id));
    if (report.planted_unit != UNKNOWN)
        text_append(planted, GPU_NAME_SIZE, ", unit %d, lane %d", report.planted_unit,
                    report.planted_lane);
}

// Runs the slice's probes. With `inject`, the last one gets the selftest's fault.
static void run_probes(struct burn_worker *burn, struct burn_slice *slice, bool inject) {
    for (enum probe_id id = 0; id < PROBE_COUNT && should_continue(burn); id++) {
        const probe_set left = (slice->request.probes & burn->live) >> id;
        if (!(left & 1))
            continue;
        if (inject && left == 1 && slice->plans[id].count > 0)
            inject_bit_flip(burn, &slice->plans[id], id);
        const struct probe_report report = round_run_probe(&burn->round, id, &slice->plans[id]);
        record_report(burn, slice, &report, slice->request.seed);
    }
}

static struct probe_run begin_memory_work(struct burn_worker *burn) {
    struct probe_run run = round_begin_probe(&burn->round, PROBE_memory);
    run.report.result = RESULT_PASS;
    run.report.units_wrong = 0;
    run.report.results_checked = 0;
    return run;
}

static void end_memory_work(struct burn_worker *burn, const struct burn_slice *slice,
                            struct probe_run *run) {
    if (run->device->failed && run->report.result == RESULT_PASS) {
        run->report.result = RESULT_ERROR;
        TEXT_SET(run->report.message, run->device->failure.message);
    }
    record_report(burn, slice, &run->report, UNKNOWN);
}

static void sweep_memory(struct burn_worker *burn, const struct burn_slice *slice, bool inject) {
    struct probe_run run = begin_memory_work(burn);
    memory_sweep(&burn->memory, &run, inject ? burn->totals.progress.planted : NULL);
    burn->totals.progress.memory_tested_bytes = (int64_t)burn->memory.tested_bytes;
    end_memory_work(burn, slice, &run);
}

// Runs the slice's probes while memory copies run on another stream, and then checks the copies.
static void run_beside_traffic(struct burn_worker *burn, struct burn_slice *slice, bool inject) {
    struct probe_run run = begin_memory_work(burn);
    memory_start_traffic(&burn->memory, &run);
    run_probes(burn, slice, inject);
    if (!should_continue(burn))
        return;
    run = begin_memory_work(burn);
    memory_end_traffic(&burn->memory, &run);
    end_memory_work(burn, slice, &run);
}

// Pauses the load now and then, as a training job does between steps. Each pause, and each run of
// load, lasts at least STEP_SECONDS.
static void rest_if_due(struct burn_worker *burn, const struct burn_slice *slice,
                        bool phase_begins) {
    enum { NAP_US = 50000 };
    const double now = elapsed(burn);
    if (phase_begins)
        burn->rest_at = now + random_fraction(burn) * STEP_SECONDS;
    if (now < burn->rest_at || slice->phase_ends - now < 2 * STEP_SECONDS)
        return;
    const double rest =
        fmin((1 + random_fraction(burn)) * STEP_SECONDS, slice->phase_ends - now - STEP_SECONDS);
    burn->rest_at = now + rest + (1 + random_fraction(burn)) * STEP_SECONDS;
    for (const double until = host_seconds() + rest; host_seconds() < until; usleep(NAP_US))
        device_note_step(&burn->round.device, false);
}

// Runs once, after the first round: drops the timings of the cold GPU and allocates its memory.
static void begin_sustained_load(struct burn_worker *burn) {
    burn->warm = true;
    platform_begin_sustained_load();
    memset(burn->round.unit_log.cycles, 0, sizeof burn->round.unit_log.cycles);
    if (burn->live & PROBE_BIT(PROBE_memory)) {
        round_begin_probe(&burn->round, PROBE_memory);
        memory_open(&burn->memory, &burn->round.device, burn->request);
    }
}

static void run_slice(struct burn_worker *burn, struct burn_slice *slice, bool is_last) {
    struct burn_progress *progress = &burn->totals.progress;
    const bool phase_begins = progress->phase != slice->phase;
    const bool inject = burn->request->selftest && burn->warm && !*progress->planted &&
                        (is_last || elapsed(burn) >= burn->inject_at);
    const bool has_memory = burn->warm && burn->live & PROBE_BIT(PROBE_memory);
    progress->phase = slice->phase;
    progress->level = slice->request.level;
    progress->seed = slice->phase == BURN_MEMORY ? UNKNOWN : slice->request.seed;
    message_send(MESSAGE_PROGRESS, progress);

    burn->round.request = &slice->request;
    burn->round.measurements.rate_count = 0;
    if (slice->phase == BURN_ROUND)
        unit_set_fill(&burn->round.unit_log.covered);
    if (slice->phase == BURN_STEPS)
        rest_if_due(burn, slice, phase_begins);
    if (phase_begins && !memory_hold_all(&burn->memory, has_memory && slice->phase == BURN_MEMORY))
        return;

    if (slice->phase == BURN_MEMORY && has_memory)
        sweep_memory(burn, slice, inject);
    else if (slice->phase == BURN_HEAT_AND_MEMORY && has_memory)
        run_beside_traffic(burn, slice, inject);
    else
        run_probes(burn, slice, inject);
    if (!burn->warm && should_continue(burn))
        begin_sustained_load(burn);
}

static void run_slices(struct burn_worker *burn) {
    struct round_context *round = &burn->round;
    struct burn_slice *slice = &burn->slices[0], *next = &burn->slices[1];
    for (double began = host_seconds();
         slice->phase != BURN_PHASE_COUNT && should_continue(burn);) {
        const double gpu_before = round->device.gpu_seconds;
        pthread_t preparer;
        choose_slice(burn, next);
        const bool threaded = pthread_create(&preparer, NULL, slice_prepare, next) == 0;
        run_slice(burn, slice, next->phase == BURN_PHASE_COUNT);
        if (threaded)
            pthread_join(preparer, NULL);
        else
            slice_prepare(next);

        const double now = host_seconds();
        const double at_work = round->device.gpu_seconds - gpu_before;
        totals_add_slice(&burn->totals, slice->phase, &round->measurements,
                         fmin(now - began, at_work + LONGEST_WAIT), at_work);
        began = now;
        next = slice;
        slice = &burn->slices[next == burn->slices];
    }
}

static void send_totals(struct burn_worker *burn) {
    struct burn_progress *progress = &burn->totals.progress;
    if (burn->failed || (burn->has_wrong && !burn->round.device.failed)) {
        progress->level = burn->wrong_level;
        progress->seed = burn->wrong_seed;
    }
    message_send(MESSAGE_PROGRESS, progress);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        if (burn->request->probes & ~burn->sent & PROBE_BIT(id))
            message_send(MESSAGE_PROBE, &burn->totals.reports[id]);

    struct measurements *measurements = &burn->round.measurements;
    memcpy(measurements->rates, progress->rates, sizeof measurements->rates);
    measurements->rate_count = progress->rate_count;
    if (*burn->request->sustain && progress->rate_count > 0) // by wall time, like a BLAS benchmark
        measurements->rates[0].per_second = measurements->rates[0].amount / elapsed(burn);
    round_send_measurements(&burn->round);
}

void burn_run(const struct probe_request *request, struct end_message *end) {
    static struct burn_worker state; // lasts until the process ends, as its GPU context does
    struct burn_worker *burn = &state;
    burn->request = request;
    burn->live = request->probes & ALL_PROBES;
    burn->needs_injection_slice = request->selftest;
    burn->inject_at = random_fraction(burn) * request->burn_seconds;
    totals_init(&burn->totals);
    phase_schedule_init(&burn->schedule, request->burn_seconds, *request->sustain,
                        random_fraction(burn));
    choose_slice(burn, &burn->slices[0]);

    if (round_open(&burn->round, request, slice_prepare, &burn->slices[0])) {
        run_slices(burn);
        send_totals(burn);
    }
    *end = worker_ending(&burn->round.device);
}
