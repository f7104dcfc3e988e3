#include "cli/commands.h"
#include "cli/local.h"
#include "cli/recording.h"
#include "cli/view.h"

static int run(const struct options *options, const struct settings *settings) {
    json_auto_t *status = NULL;
    const int failure = local_run(options, settings, ONESHOT_RUN, &status);
    if (failure)
        return failure;

    if (GIVEN(options, JSON))
        print_json(status);
    else
        view_status(status, SOURCE_LOCAL,
                    GIVEN(options, VERBOSE) || length_at(status, "gpus") == 1);
    CLEANUP(recording_release) struct recording recording = recording_new(options, settings);
    if (GIVEN(options, RECORD))
        recording_finish(&recording, status);
    return state_exit_status(state_of(status));
}

const struct command run_command = {
    .name = "run",
    .summary = "Probe the GPUs now and print the result",
    .options = {WITH(LEVEL), WITH(PROBE), WITH(SEED), WITH(GPU), WITH(RECORD), WITH(VERBOSE),
                WITH(JSON)},
    .run = run,
};
