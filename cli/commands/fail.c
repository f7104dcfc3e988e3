#include <string.h>
#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"
#include "common/log.h"

static void print_failed(const struct options *options, const json_t *status) {
    print_words(PLAIN, 0, "Failed ");
    view_named_gpus(status, &options->gpus);
    print_paragraph(PLAIN, ", until `gpuvet clear` and a full round.");
    view_simulated(status);
}

static int fail(const struct options *options, const struct settings *settings) {
    if (!GIVEN(options, GPU) || !options->reason[strspn(options->reason, " ")]) {
        log_error("say which GPU and why, as in `gpuvet fail --gpu 3 --reason \"NaNs in job 7\"`");
        return EX_USAGE;
    }
    return client_command(options, settings, "fail", json_pack("{ss}", "reason", options->reason),
                          print_failed);
}

const struct command fail_command = {
    .name = "fail",
    .summary = "Fail GPUs for what a person or another tool has found",
    .options = {WITH(GPU), WITH(REASON), WITH(TIMEOUT), WITH(JSON)},
    .run = fail,
};
