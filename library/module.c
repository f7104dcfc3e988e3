// A platform's module: opens a GPU inside a job, and brackets each call so that the job's thread is
// left as it was.

#include <assert.h>

#include "library/check.h"
#include "library/guard.h"

enum { TRIAL_TIMEOUT = 50 };

static_assert(GPUVET_MESSAGE_SIZE == MESSAGE_SIZE, "the caller's buffer takes our messages");

static void free_checker(struct checker *checker) {
    references_clear(&checker->references);
    reporter_close(&checker->reporter);
    free(checker);
}

static void open_reporter(struct checker *checker) {
    const struct gpu_identity *gpu = &checker->gpu.identity;
    struct job_report subject;
    record_init(&job_report_record, &subject);
    TEXT_SET(subject.gpu, gpu->id);
    TEXT_SET(subject.uuid, gpu->uuid);
    subject.partition_unknown = checker->gpu.partition_unknown;
    subject.units = (int32_t)checker->round.device.traits.units;
    // A real GPU may have a simulated one's address.
    reporter_open(&checker->reporter, &subject,
                  gpu->platform == PLATFORM_SIM ? NULL : JOB_SOCKET_DEFAULT);
}

static bool load_probes(struct checker *checker) {
    struct device *device = &checker->round.device;
    if (device->failed)
        return false;
    references_start(&checker->references, device, checker->trial.usable);
    return device_open_in_job(device) && round_load_kernels(device);
}

static bool open_gpu(struct checker *checker, bool unvalidated, char message[MESSAGE_SIZE]) {
    struct device *device = &checker->round.device;
    struct trial *trial = &checker->trial;
    if (!platform_identify(device->ordinal, &checker->gpu, message))
        return false;
    if (device_read_traits(device, &checker->gpu.identity) && !unvalidated &&
        !device->traits.platform.validated)
        trial_run(trial, device->ordinal, &checker->gpu.identity, trial->usable,
                  platform_runtime_file());
    open_reporter(checker);
    if (trial_found_fault(trial))
        reporter_add_wrong(&checker->reporter, &trial->wrong.report, trial->wrong.seed,
                           trial->wrong.repeated);
    if (trial->usable && !load_probes(checker)) {
        trial->usable = 0;
        TEXT_SET(trial->problem, device->failure.message);
    }
    // The job needs a handle to hear of the trial's wrong result, even if no check can run.
    if (trial->usable || trial_found_fault(trial))
        return true;
    text_format(message, MESSAGE_SIZE, "%s", trial->problem);
    device_close_in_job(device);
    return false;
}

static struct checker *open_checker(int device, bool unvalidated, char message[MESSAGE_SIZE]) {
    struct thread_state saved;
    struct checker *checker = calloc(1, sizeof *checker);
    if (!checker) {
        text_format(message, MESSAGE_SIZE, "the host is out of memory");
        return NULL;
    }
    checker->round.device.ordinal = device;
    checker->reporter.socket = -1;
    // A cooperative launch waits until all its blocks fit at once, which beside a collective is
    // never.
    checker->trial.usable = ALL_PROBES & ~round_cooperative_probes();
    bool opened = platform_enter(device, &saved, message);
    if (opened) {
        opened = open_gpu(checker, unvalidated, message);
        platform_leave(&saved);
    }
    if (opened)
        return checker;
    free_checker(checker);
    return NULL;
}

static bool enter(struct checker *checker, struct thread_state *saved) {
    char unwanted[MESSAGE_SIZE];
    return platform_enter(checker->round.device.ordinal, saved, unwanted);
}

static const struct gpuvet_result *check(struct checker *checker,
                                         const struct check_arguments *arguments) {
    struct thread_state saved;
    check_reset(checker);
    if (platform_enter(checker->round.device.ordinal, &saved, checker->message)) {
        check_run(checker, arguments);
        platform_leave(&saved);
    }
    return &checker->result;
}

static bool is_busy(struct checker *checker) {
    struct thread_state saved;
    if (checker->may_be_busy && enter(checker, &saved)) {
        check_is_busy(checker);
        platform_leave(&saved);
    }
    return checker->may_be_busy;
}

static void flush(struct checker *checker) {
    reporter_flush(&checker->reporter);
}

// What unfinished kernels may still use is left allocated.
static void close_checker(struct checker *checker) {
    struct thread_state saved;
    flush(checker);
    if (!is_busy(checker) && enter(checker, &saved)) {
        device_close_in_job(&checker->round.device);
        if (checker->own_buffer)
            (void)hipFree(checker->own_buffer);
        platform_leave(&saved);
    }
    free_checker(checker);
}

struct trial_work {
    struct checker *checker;
    probe_set probes;
};

static void try_probes(void *argument) {
    const struct trial_work *work = argument;
    for (enum probe_id id = 0; id < PROBE_COUNT && !work->checker->round.device.failed; id++)
        if (work->probes & PROBE_BIT(id)) {
            const struct trial_message message = check_try_probe(work->checker, id);
            trial_send(&message);
        }
}

static void run_trial(int device, probe_set probes) {
    struct trial_message opening = {.report.result = RESULT_ERROR};
    struct thread_state saved;
    struct checker *checker = open_checker(device, true, opening.report.message);
    if (checker && platform_enter(device, &saved, opening.report.message)) {
        if (check_begin(checker, &(struct check_arguments){.timeout = TRIAL_TIMEOUT}))
            opening.report.result = RESULT_PASS;
        opening.gpu = checker->gpu.identity;
        TEXT_SET(opening.report.message, checker->message);
    }
    trial_send(&opening);
    if (opening.report.result == RESULT_PASS)
        run_guarded(try_probes, &(struct trial_work){checker, probes});
}

const struct backend gpuvet_backend = {.version = GPUVET_VERSION,
                                       .current_device = platform_current_device,
                                       .swap_capture_mode = platform_swap_capture_mode,
                                       .open = open_checker,
                                       .trial_result = check_take_trial_result,
                                       .check = check,
                                       .busy = is_busy,
                                       .flush = flush,
                                       .close = close_checker,
                                       .run_trial = run_trial};
