#include "library/check.h"

#include <inttypes.h>
#include <string.h>

#include "library/guard.h"

enum { BUFFER_ALIGNMENT = 256, WAITS_IN_A_TIMEOUT = 5, PLANT_STREAM = 9 };

void check_reset(struct checker *checker) {
    checker->message[0] = '\0';
    checker->result = (struct gpuvet_result){.state = GPUVET_SKIPPED,
                                             .message = checker->message,
                                             .should_warn = true,
                                             .units = (int32_t)checker->round.device.traits.units,
                                             .gpu = checker->gpu.identity.id,
                                             .uuid = checker->gpu.identity.uuid,
                                             .model = checker->gpu.identity.model};
}

bool check_is_busy(struct checker *checker) {
    checker->may_be_busy =
        checker->may_be_busy && hipEventQuery(checker->round.device.stopped) == hipErrorNotReady;
    return checker->may_be_busy;
}

PRINTF_LIKE(2, 3) static bool skip(struct checker *checker, const char *format, ...) {
    TEXT_FORMAT_VARARGS(checker->message, sizeof checker->message, format);
    checker->result.state = GPUVET_SKIPPED;
    checker->result.should_warn = true;
    return false;
}

// The buffer is kept, since freeing it would synchronise the device. It leaves the job half of what
// is free.
static void allocate_own_buffer(struct checker *checker) {
    size_t free_bytes = 0, total = 0;
    if (checker->own_buffer || hipMemGetInfo(&free_bytes, &total) != hipSuccess)
        return;
    const size_t bytes =
        free_bytes / 2 < GPUVET_BUFFER_BYTES ? free_bytes / 2 : GPUVET_BUFFER_BYTES;
    void *memory = NULL;
    if (bytes >= GPUVET_LEAST_BUFFER_BYTES && hipMalloc(&memory, bytes) == hipSuccess) {
        checker->own_buffer = memory;
        checker->own_bytes = bytes;
    }
}

static bool take_buffer(struct checker *checker, char *buffer, size_t bytes) {
    if (buffer && bytes < GPUVET_LEAST_BUFFER_BYTES)
        return skip(checker, "the buffer has %zu bytes, and a check needs %zu", bytes,
                    GPUVET_LEAST_BUFFER_BYTES);
    // A job has no way to allocate a simulated GPU's memory.
    if (!buffer || checker->gpu.identity.platform == PLATFORM_SIM) {
        allocate_own_buffer(checker);
        buffer = checker->own_buffer;
        bytes = checker->own_bytes;
    }
    if (!buffer)
        return skip(checker, "too little of the GPU's memory is free");
    const size_t padding = -(uintptr_t)buffer % BUFFER_ALIGNMENT;
    bytes = bytes - padding < GPUVET_BUFFER_BYTES ? bytes - padding : GPUVET_BUFFER_BYTES;
    checker->round.device.workspace = buffer + padding;
    checker->round.device.workspace_bytes = bytes / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    return true;
}

bool check_begin(struct checker *checker, const struct check_arguments *arguments) {
    struct device *device = &checker->round.device;
    if (!checker->trial.usable)
        return skip(checker, "%s", checker->trial.problem);
    if (platform_is_capturing(arguments->stream))
        return skip(checker, "a graph is being captured");
    if (check_is_busy(checker))
        return skip(checker, "the kernels of a check that timed out have not ended");
    device->stream = arguments->stream;
    device->failed = false;
    device->gpu_seconds = 0;
    device->wait_left = arguments->timeout;
    device->longest_wait = arguments->timeout / WAITS_IN_A_TIMEOUT;
    if (!references_wait(&checker->references))
        return skip(checker, "the host is out of memory");
    // From here on, an error is not one that the job's earlier work on this stream caused.
    if (!device_wait_for_stream(device))
        return skip(checker, "%s", device->failure.message);
    round_begin(&checker->round, &checker->references.request);
    return take_buffer(checker, arguments->buffer, arguments->bytes);
}

// Runs a probe of the current round once more, from a new plan.
static struct probe_report run_again(struct checker *checker, enum probe_id id) {
    struct plan *plan = &checker->references.plans[id];
    plan_clear(plan);
    round_plan(checker->round.request, &checker->round.device, id, plan);
    return round_run_probe(&checker->round, id, plan);
}

// Quotes the simulated node's file for a shell, so that the command can be pasted.
static void describe_replay(struct checker *checker) {
    TEXT_FORMAT(checker->replay, "gpuvet run --gpu %s --probe %s --level quick --seed %" PRId64,
                checker->gpu.identity.id, checker->evidence.probe, checker->evidence.seed);
    if (checker->gpu.identity.platform != PLATFORM_SIM)
        return;
    TEXT_APPEND(checker->replay, " --set gpus.platform=sim --set 'sim.node=");
    for (const char *rest = getenv("GPUVET_SIM_NODE") ?: ""; *rest; rest += *rest == '\'') {
        const int plain = (int)strcspn(rest, "'");
        TEXT_APPEND(checker->replay, "%.*s%s", plain, rest, rest[plain] ? "'\\''" : "");
        rest += plain;
    }
    TEXT_APPEND(checker->replay, "'");
}

static void set_wrong_result(struct checker *checker, const struct probe_report *report,
                             int64_t seed, bool planted) {
    checker->wrong = *report;
    const struct evidence *found = &checker->wrong.evidence;
    checker->evidence = (struct gpuvet_evidence){
        .probe = name_of(&probe_names, (int)report->probe),
        .case_name = found->case_name,
        .place = found->place,
        .expected = found->expected,
        .actual = found->actual,
        .replay = checker->replay,
        .seed = seed,
        .unit = found->unit,
        .lane = found->lane,
        .units_wrong = report->units_wrong,
        .planted_unit = planted ? report->planted_unit : UNKNOWN,
        .planted_lane = planted ? report->planted_lane : UNKNOWN,
        .planted = planted,
    };
    describe_replay(checker);
    checker->result.state = GPUVET_WRONG_RESULT;
    checker->result.should_warn = false;
    checker->result.evidence = &checker->evidence;
    TEXT_FORMAT(checker->message, "%s: %s", checker->evidence.probe, report->message);
}

static void fail_and_repeat(struct checker *checker, const struct probe_report *report,
                            bool planted) {
    set_wrong_result(checker, report, checker->round.request->seed, planted);
    checker->evidence.repeated =
        !checker->round.device.failed && run_again(checker, report->probe).result == RESULT_FAIL;
}

// Keeps the first reason, unless a later one deserves a warning.
PRINTF_LIKE(3, 4)
static void set_partial(struct checker *checker, bool warn, const char *format, ...) {
    struct gpuvet_result *result = &checker->result;
    if (result->state == GPUVET_PASS || (warn && !result->should_warn))
        TEXT_FORMAT_VARARGS(checker->message, sizeof checker->message, format);
    result->state = GPUVET_PARTIAL;
    result->should_warn |= warn;
}

static void run_probes(struct checker *checker) {
    struct round_context *round = &checker->round;
    for (enum probe_id id = 0; id < PROBE_COUNT && !round->device.failed; id++) {
        struct plan *plan = &checker->references.plans[id];
        if (!(round->request->probes & PROBE_BIT(id)) || plan->unsupported)
            continue;
        const struct probe_report report = round_run_probe(round, id, plan);
        const char *name = name_of(&probe_names, (int)id);
        checker->result.results_checked += report.results_checked;
        if (report.result == RESULT_FAIL && !report.advisory) {
            fail_and_repeat(checker, &report, false);
            return;
        }
        if (report.result == RESULT_FAIL)
            set_partial(
                checker, true,
                "%s is wrong on all units alike, which on this unvalidated architecture may "
                "be the probe's own fault: %s",
                name, report.message);
        else if (report.result != RESULT_PASS)
            set_partial(checker, true, "%s did not run: %s", name, report.message);
    }
}

static void note_coverage(struct checker *checker) {
    struct gpuvet_result *result = &checker->result;
    const struct unit_log *unit_log = &checker->round.unit_log;
    if (unit_log_has_valid_ids(unit_log, (uint32_t)result->units))
        result->units_covered = unit_set_count(&unit_log->covered);
    if (*checker->trial.problem)
        set_partial(checker, true, "%s", checker->trial.problem);
    if (checker->gpu.only_part)
        set_partial(checker, false, "%s", checker->gpu.only_part);
    if (result->units_covered != result->units)
        set_partial(checker, false, "every probe reached only %d of %d units",
                    result->units_covered, result->units);
    if (result->state == GPUVET_PASS)
        TEXT_FORMAT(checker->message, "every probe passed on all %d units", result->units);
}

// Runs probes again, from a random one on, with a flipped bit on a unit that all of them reached.
// It ends with the first whose evidence can name that unit.
static void plant_bit(struct checker *checker) {
    struct round_context *round = &checker->round;
    struct probe_request *request = &checker->references.request;
    const struct unit_set reached = round->unit_log.covered;
    const uint64_t first = draw((uint64_t)request->seed, PLANT_STREAM, 0) % PROBE_COUNT;
    request->selftest = true;
    for (uint64_t i = 0; i < PROBE_COUNT && !round->device.failed; i++) {
        const enum probe_id id = (enum probe_id)((first + i) % PROBE_COUNT);
        // `transfer` plants a second bit with a copy that would block.
        if (checker->references.plans[id].count == 0 || id == PROBE_transfer)
            continue;
        round->unit_log.seen = reached;
        round->unit_log.stop_retrying = false;
        const struct probe_report report = run_again(checker, id);
        if (report.result != RESULT_FAIL || (report.stray && report.advisory))
            continue;
        round->unit_log.seen = reached;
        fail_and_repeat(checker, &report, !report.stray);
        if (report.stray || report.planted_unit != UNKNOWN)
            return;
    }
    if (checker->result.state != GPUVET_WRONG_RESULT)
        skip(checker, "no bit could be planted");
}

struct round_work {
    struct checker *checker;
    bool plant;
};

static void run_round(void *argument) {
    const struct round_work *work = argument;
    struct checker *checker = work->checker;
    struct device *device = &checker->round.device;
    checker->result.state = GPUVET_PASS;
    checker->result.should_warn = false;
    run_probes(checker);
    if (checker->result.state == GPUVET_WRONG_RESULT || device->failed)
        return;
    note_coverage(checker);
    if (work->plant)
        plant_bit(checker);
}

// A batch that was refused halfway, or that timed out, may have left work on the stream.
static void finish_work(struct checker *checker) {
    struct device *device = &checker->round.device;
    double seconds = 0;
    if (checker->result.state != GPUVET_PASS && !device->failed && device_start_clock(device))
        device_stop_clock(device, &seconds);
    if (!device->failed)
        return;
    checker->may_be_busy = hipEventRecord(device->stopped, device->stream) == hipSuccess;
    if (checker->result.state == GPUVET_WRONG_RESULT)
        return;
    skip(checker, "%s: %s", name_of(&probe_names, (int)device->probe), device->failure.message);
    checker->result.units_covered = 0;
    if (device->failure.ending == ENDING_DRIVER_ERROR || device->failure.ending == ENDING_MISSING) {
        checker->result.state = GPUVET_DEVICE_ERROR;
        checker->result.should_warn = false;
    }
}

static void tell_daemon(struct checker *checker) {
    const enum gpuvet_state state = checker->result.state;
    const struct gpuvet_evidence *evidence = &checker->evidence;
    if (state == GPUVET_PASS || state == GPUVET_PARTIAL)
        reporter_add_pass(&checker->reporter, state == GPUVET_PASS);
    else if (state == GPUVET_WRONG_RESULT && !evidence->planted)
        reporter_add_wrong(&checker->reporter, &checker->wrong, evidence->seed, evidence->repeated);
}

void check_run(struct checker *checker, const struct check_arguments *arguments) {
    struct device *device = &checker->round.device;
    const double began = host_seconds();
    if (!check_begin(checker, arguments))
        return;
    const double for_the_job = arguments->timeout - device->wait_left;
    if (!run_guarded(run_round, &(struct round_work){checker, arguments->plant}) &&
        checker->result.state != GPUVET_WRONG_RESULT)
        skip(checker, "the host is out of memory");
    finish_work(checker);
    references_start(&checker->references, device, checker->trial.usable);
    checker->result.gpu_seconds = device->gpu_seconds;
    checker->result.seconds = host_seconds() - began - for_the_job;
    tell_daemon(checker);
}

const struct gpuvet_result *check_take_trial_result(struct checker *checker) {
    struct trial_message *wrong = &checker->trial.wrong;
    if (!trial_found_fault(&checker->trial))
        return NULL;
    check_reset(checker);
    set_wrong_result(checker, &wrong->report, wrong->seed, false);
    checker->evidence.repeated = wrong->repeated;
    wrong->report.result = RESULT_SKIPPED;
    return &checker->result;
}

struct trial_message check_try_probe(struct checker *checker, enum probe_id id) {
    struct round_context *round = &checker->round;
    struct trial_message message = {.seed = round->request->seed,
                                    .report =
                                        round_run_probe(round, id, &checker->references.plans[id])};
    if (message.report.result == RESULT_FAIL && !round->device.failed)
        message.repeated = run_again(checker, id).result == RESULT_FAIL;
    else if (round->device.failed && round->device.failure.ending == ENDING_HUNG &&
             message.report.result == RESULT_ERROR)
        message.report.result = RESULT_TIMEOUT;
    return message;
}
