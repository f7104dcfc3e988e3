#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"

static int show_status(const struct options *options, const struct settings *settings) {
    struct client client = client_for(options, settings);
    json_auto_t *status = client_status(&client);
    if (!status) {
        client_fail(&client);
        return state_exit_status(STATE_UNKNOWN);
    }
    if (!status_narrow(status, &options->gpus))
        return EX_USAGE;

    if (GIVEN(options, JSON))
        print_json(status);
    else
        view_status(status, SOURCE_DAEMON, GIVEN(options, VERBOSE));
    return state_exit_status(state_of(status));
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the current verdict",
    .options = {WITH(GPU), WITH(TIMEOUT), WITH(VERBOSE), WITH(JSON)},
    .run = show_status,
};
