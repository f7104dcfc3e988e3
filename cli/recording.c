#include "cli/recording.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/document.h"
#include "common/log.h"

static bool finding_is_probe_failure(const json_t *finding) {
    const int kind = name_find(&finding_kind_names, text_at(finding, "kind"));
    return kind >= 0 && (KIND_BIT(kind) & ROUND_FAILURES) &&
           json_is_object(json_object_get(finding, "evidence"));
}

static void send_finding(struct client *client, const json_t *gpu, json_t *finding) {
    struct gpu_names names = {.count = 1};
    TEXT_SET(names.names[0], text_at(gpu, "id"));
    json_t *body = json_pack("{sO sO? sO? sO?}", "finding", finding, "uuid",
                             json_object_get(gpu, "uuid"), "units", json_object_get(gpu, "units"),
                             "level", json_object_get(json_object_get(gpu, "round"), "level"));
    json_auto_t *answer = client_control(client, "record", &names, body);
    if (!answer)
        log_warning("the failure of %s is not recorded, so keep jobs off it by other means: %s",
                    names.names[0], client->error);
}

void record_failures(const struct options *options, const struct settings *settings,
                     const json_t *status) {
    struct client client = client_for(options, settings);
    fflush(stdout);
    EACH_IN (gpu, status, "gpus")
        EACH_IN (finding, gpu, "findings")
            if (finding_is_probe_failure(finding))
                send_finding(&client, gpu, finding);
}
