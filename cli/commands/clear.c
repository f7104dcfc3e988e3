#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "common/log.h"

static void print_cleared(const struct options *options, const json_t *status) {
    print_words(PLAIN, 0, "Cleared ");
    view_named_gpus(status, &options->gpus);
    print_paragraph(PLAIN, ". `gpuvet check --fresh` waits for the new verdict.");
    EACH_IN (gpu, status, "gpus")
        if (gpu_is_named(gpu, &options->gpus) && state_of(gpu) == STATE_FAILED)
            print_paragraph(PLAIN, "%s is still failed: %s.", text_at(gpu, "id"),
                            text_at(gpu, "message"));
    EACH_IN (finding, status, "findings")
        if (state_of(finding) == STATE_FAILED)
            print_paragraph(PLAIN, "The node is still failed: %s.", text_at(finding, "message"));
    view_pause(status);
    view_simulated(status);
}

static int clear(const struct options *options, const struct settings *settings) {
    if (GIVEN(options, GPU) == GIVEN(options, ALL)) {
        log_error("say what to clear with either --gpu A,B or --all");
        return EX_USAGE;
    }
    json_t *body = json_pack("{sb so* ss*}", "all", GIVEN(options, ALL), "force",
                             GIVEN(options, FORCE) ? json_true() : NULL, "reason",
                             *options->reason ? options->reason : NULL);
    return client_command(options, settings, "clear", body, print_cleared);
}

const struct command clear_command = {
    .name = "clear",
    .summary = "Close a GPU's findings, forget its strikes, and probe it again",
    .options = {WITH(GPU), WITH(ALL), WITH(FORCE), WITH(REASON), WITH(TIMEOUT), WITH(JSON)},
    .run = clear,
};
