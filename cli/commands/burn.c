#include <sysexits.h>
#include <unistd.h>

#include "burn/run.h"
#include "cli/burn_live.h"
#include "cli/burn_view.h"
#include "cli/commands.h"
#include "cli/local.h"
#include "cli/recording.h"
#include "cli/view.h"
#include "common/log.h"

#define DEFAULT_LENGTH (10 * MINUTE)
#define MAX_LENGTH (30 * DAY)

enum { LOOKS_AT_BUSY_GPUS = 4, PAUSE_BETWEEN_LOOKS_US = 500000 };

static bool has_busy_gpu(const json_t *inventory) {
    EACH_IN (gpu, inventory, "gpus")
        if (flag_at(gpu, "busy"))
            return true;
    return false;
}

// Looks again while a GPU is busy, since a daemon's own round makes it busy for a moment.
static int list_gpus(const struct options *options, const struct settings *settings,
                     json_t **inventory) {
    int failure = local_run(options, settings, ONESHOT_LIST, inventory);
    for (int look = 1; !failure && look < LOOKS_AT_BUSY_GPUS && has_busy_gpu(*inventory); look++) {
        json_decref(TAKE(*inventory));
        usleep(PAUSE_BETWEEN_LOOKS_US);
        failure = local_run(options, settings, ONESHOT_LIST, inventory);
    }
    return failure;
}

static int refuse_option(const char *option, const char *error) {
    log_error("--%s: %s", option, error);
    return EX_USAGE;
}

static int check_options(const struct options *options, const struct settings *settings,
                         struct baseline **baseline) {
    char error[SETTINGS_ERROR_SIZE];
    if (options->duration > MAX_LENGTH)
        return refuse_option("for", "a burn lasts at most 30 days");
    if (GIVEN(options, PLANT) && GIVEN(options, RECORD))
        return refuse_option("plant",
                             "a planted bit is no fault of the GPU, so leave out --record");
    if (GIVEN(options, EXPECT) && baseline_load(options->expect, baseline, error) < 0)
        return refuse_option("expect", error);

    json_auto_t *inventory = NULL;
    const int failure = list_gpus(options, settings, &inventory);
    if (!failure && *baseline && baseline_check_models(*baseline, inventory, error) < 0)
        return refuse_option("expect", error);
    return failure;
}

static int burn(const struct options *options, const struct settings *settings) {
    CLEANUP(baseline_freep) struct baseline *baseline = NULL;
    const int failure = check_options(options, settings, &baseline);
    if (failure)
        return failure;

    // These stay blocked to the end, so that a second one cannot lose what was found.
    sigset_t stop_signals;
    oneshot_fill_stop_signals(&stop_signals);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);

    CLEANUP(recording_release) struct recording recording = recording_new(options, settings);
    struct live_view live = {0};
    const struct oneshot_request request = {
        .task = ONESHOT_RUN, .gpus = options->gpus, .seed = options->seed};
    const struct burn_options burn_options = {
        .duration = GIVEN(options, LENGTH) ? options->duration : DEFAULT_LENGTH,
        .baseline = baseline,
        .inject_fault = GIVEN(options, PLANT),
        .on_update = is_terminal(STDERR_FILENO) ? live_view_draw : NULL,
        .context = &live,
        .on_failure = GIVEN(options, RECORD) ? recording_send_failures : NULL,
        .failure_context = &recording,
    };
    json_auto_t *status = NULL;
    char error[MESSAGE_SIZE] = "";
    const int result = burn_run(settings, &request, &burn_options, &status, error);
    live_view_erase(&live);
    if (result < 0)
        return local_fail(result, error);

    // Record before printing: after Ctrl-C our pipe may have no reader, and SIGPIPE would end us.
    if (GIVEN(options, RECORD))
        recording_finish(&recording, status);
    if (GIVEN(options, JSON))
        print_json(status);
    else
        view_burn(status, baseline ? options->expect : NULL);
    return state_exit_status(state_of(status));
}

const struct command burn_command = {
    .name = "burn",
    .summary = "Accept a node: heat it, and check all memory, links and results",
    .options = {WITH(LENGTH), WITH(GPU), WITH(EXPECT), WITH(RECORD), WITH(PLANT), WITH(SEED),
                WITH(JSON)},
    .run = burn,
};
