#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"

static void print_resumed(const struct options *options, const json_t *status) {
    (void)options;
    print_paragraph(PLAIN, "Resumed. `gpuvet check --fresh` waits for a new verdict.");
    view_simulated(status);
}

static int resume(const struct options *options, const struct settings *settings) {
    return client_command(options, settings, "resume", json_object(), print_resumed);
}

const struct command resume_command = {
    .name = "resume",
    .summary = "End a pause",
    .options = {WITH(TIMEOUT), WITH(JSON)},
    .run = resume,
};
