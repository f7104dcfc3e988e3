#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "common/log.h"

// Also lists the remaining holds, so that a mistyped owner is noticed.
static void print_released(const struct options *options, const json_t *status) {
    print_words(PLAIN, 0, "\"%s\" has no hold on ", options->owner);
    if (options->gpus.count > 0)
        view_named_gpus(status, &options->gpus);
    print_paragraph(PLAIN, "%s now.", options->gpus.count > 0 ? "" : "any GPU");
    EACH_IN (gpu, status, "gpus")
        EACH_IN (owner, gpu, "holds")
            if (gpu_is_named(gpu, &options->gpus))
                print_paragraph(PLAIN, "\"%s\" still holds %s.", json_string_value(owner) ?: "",
                                text_at(gpu, "id"));
    view_simulated(status);
}

static int release(const struct options *options, const struct settings *settings) {
    if (!*options->owner) {
        log_error("say whose hold to end, as in `gpuvet release --owner job-7`; "
                  "`gpuvet status` names the owners");
        return EX_USAGE;
    }
    return client_command(options, settings, "release", json_pack("{ss}", "owner", options->owner),
                          print_released);
}

const struct command release_command = {
    .name = "release",
    .summary = "End a job's hold",
    .options = {WITH(OWNER), WITH(GPU), WITH(TIMEOUT), WITH(JSON)},
    .run = release,
};
