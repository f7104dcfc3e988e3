// What happened on the node, or to one job's GPUs.
#include <sysexits.h>

#include "cli/commands.h"
#include "cli/document.h"
#include "cli/history_source.h"
#include "cli/history_view.h"
#include "cli/terminal.h"
#include "common/log.h"

enum { USUAL_LIMIT = 20 };

// A mistyped name would look like a GPU to which nothing has happened.
static void warn_of_unknown_gpu(const json_t *status, const json_t *history,
                                const struct gpu_names *names) {
    json_auto_t *known = json_pack("{so}", "gpus", json_copy(json_object_get(status, "gpus")));
    json_array_extend(json_object_get(known, "gpus"), json_object_get(history, "cards"));
    const char *unknown = status_find_unknown_gpu(known, names);
    if (unknown)
        log_warning(NO_SUCH_GPU, unknown);
}

static int show_history(const struct options *options, const struct settings *settings) {
    struct history_source source;
    if (!history_source_open(&source, options, settings))
        return client_fail(&source.client);
    if (!GIVEN(options, LIMIT) && !GIVEN(options, SINCE) && !GIVEN(options, OWNER))
        source.query.limit = USUAL_LIMIT;
    json_auto_t *status = history_source_read_status(&source, client_verdicts);
    json_auto_t *history = status ? history_source_query(&source, &source.query) : NULL;
    if (!history)
        return client_fail(&source.client);
    const char *unanswered = history_explain_unanswered(history, &source.query);
    if (unanswered) {
        log_error("%s: %s", text_at(status, "host"), unanswered);
        return EX_USAGE;
    }
    warn_of_unknown_gpu(status, history, &source.query.gpus);

    static const char *const copied_keys[] = {"host", "simulated", "problems"};
    for (size_t i = 0; i < ARRAY_SIZE(copied_keys); i++)
        json_object_set(history, copied_keys[i], json_object_get(status, copied_keys[i]));
    if (GIVEN(options, JSON))
        print_json(history);
    else
        view_history(history, &source.query);
    return EXIT_SUCCESS;
}

const struct command history_command = {
    .name = "history",
    .summary = "Show what happened on the node, or to one job's GPUs",
    .options = {WITH(SINCE), WITH(UNTIL), WITH(OWNER), WITH(LIMIT), WITH(GPU), WITH(TIMEOUT),
                WITH(JSON)},
    .run = show_history,
};
