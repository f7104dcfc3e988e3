#include "cli/history_source.h"

#include <string.h>
#include <sysexits.h>

#include "common/json.h"
#include "history/file.h"
#include "monitor/store/stored_status.h"

bool history_source_open(struct history_source *source, const struct options *options,
                         const struct settings *settings) {
    *source =
        (struct history_source){.client = client_for(options, settings), .settings = settings};
    const char *const values[PARAMETER_COUNT] = {
        [PARAMETER_OWNER] = options->owner,
        [PARAMETER_SINCE] = options->since,
        [PARAMETER_UNTIL] = options->until,
    };
    char error[MESSAGE_SIZE];
    if (history_query_parse(values, moment_now(0).wall, &source->query, error) < 0) {
        TEXT_FORMAT(source->client.error, "--%s", error);
        source->client.exit_status = EX_USAGE;
        return false;
    }
    source->query.gpus = options->gpus;
    source->query.limit = GIVEN(options, LIMIT) ? (int32_t)options->limit : MAX_HISTORY_LIMIT;
    return true;
}

json_t *history_source_read_status(struct history_source *source,
                                   json_t *(*ask)(struct client *client)) {
    json_t *status = ask(&source->client);
    source->from_files = !status && source->client.exit_status == EX_UNAVAILABLE &&
                         stored_status_read(source->settings, &status) >= 0;
    if (source->from_files)
        json_array_append_new(json_object_get(status, "problems"),
                              json_string("no daemon answers, so this is what it had stored"));
    return status;
}

json_t *history_source_query(struct history_source *source, const struct history_query *query) {
    if (!source->from_files)
        return client_history(&source->client, query);
    struct history_file file;
    CLEANUP(freep) char *answer = NULL;
    history_file_init(&file, source->settings->state_dir);
    history_file_query(&file, query, &answer);
    TEXT_SET(source->client.error, file.error);
    source->client.exit_status = EXIT_FAILURE;
    return answer ? json_loads(answer, 0, NULL) : NULL;
}

// The release that added the timeline also added the `*`. Earlier ones take it as part of a name.
const char *history_explain_unanswered(const json_t *history, const struct history_query *query) {
    const char *star = strrchr(query->owner, '*');
    return star && !star[1] && !json_object_get(history, "timeline") &&
                   length_at(history, "holds") == 0
               ? "its gpuvetd is too old to take a * in --owner; name one owner, or upgrade it"
               : NULL;
}
