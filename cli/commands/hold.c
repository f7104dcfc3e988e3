#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "common/log.h"
#include "monitor/clock.h"

static void print_held(const struct options *options, const json_t *status) {
    print_words(PLAIN, 0, "\"%s\" holds ", options->owner);
    view_named_gpus(status, &options->gpus);
    print_paragraph(PLAIN, ", until `gpuvet release` or a reboot.");
    view_simulated(status);
}

static int hold(const struct options *options, const struct settings *settings) {
    if (!*options->owner) {
        log_error("say whose hold it is, as in `gpuvet hold --owner job-7`");
        return EX_USAGE;
    }
    json_t *wait = GIVEN(options, WAIT) ? json_real(in_seconds(options->wait)) : NULL;
    json_t *body = json_pack("{ss so*}", "owner", options->owner, "wait_seconds", wait);
    return client_command(options, settings, "hold", body, print_held);
}

const struct command hold_command = {
    .name = "hold",
    .summary = "Mark GPUs as a job's, so that they are not probed",
    .options = {WITH(OWNER), WITH(WAIT), WITH(GPU), WITH(TIMEOUT), WITH(JSON)},
    .run = hold,
};
