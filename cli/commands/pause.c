#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "monitor/clock.h"

static void print_paused(const struct options *options, const json_t *status) {
    (void)options;
    view_pause(status);
    print_paragraph(PLAIN, "The daemon has no worker left, and will start none.");
    view_simulated(status);
}

static int pause_rounds(const struct options *options, const struct settings *settings) {
    json_t *seconds =
        GIVEN(options, DURATION) ? json_real(in_seconds(options->duration)) : json_null();
    json_t *body = json_pack("{so ss*}", "seconds", seconds, "reason",
                             *options->reason ? options->reason : NULL);
    return client_command(options, settings, "pause", body, print_paused);
}

const struct command pause_command = {
    .name = "pause",
    .summary = "Keep the daemon off the GPUs and their driver, for maintenance",
    .options = {WITH(DURATION), WITH(REASON), WITH(TIMEOUT), WITH(JSON)},
    .run = pause_rounds,
};
