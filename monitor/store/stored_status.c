#include "monitor/store/stored_status.h"

#include <errno.h>
#include <string.h>

#include "monitor/evaluate.h"
#include "monitor/status.h"
#include "monitor/store/load.h"
#include "monitor/this_node.h"
#include "monitor/workers/proc_files.h"

int stored_status_read(const struct settings *settings, json_t **document) {
    struct verdict_files files = {0};
    memcpy(files.folder, settings->state_dir, sizeof files.folder);
    CLEANUP(node_freep) struct node *node = node_new_local(settings);
    const int error = node ? stored_load(node, &files, moment_now(0)) : -ENOMEM;
    // A missing file, or one that this user may not read, says nothing about the node's health, so
    // return the error.
    if (error == -ENOENT || error == -EACCES || error == -ENOMEM)
        return error;

    // No daemon is probing, so a GPU that has not failed is reported as stale.
    const struct moment now = moment_now(node->booted_at);
    node->pause.active = false;
    FOR_EACH_GPU (gpu, node) {
        gpu->worker.stuck &= process_is_alive(gpu->worker.pid, gpu->worker.start_time);
        verdict_set(&gpu->schedule.skip_reason, REASON_STALE, ACTION_CHECK_SOFTWARE,
                    "no daemon answers");
    }
    evaluate_node(node, now);
    *document = status_to_json(node, now);
    return *document ? 0 : -ENOMEM;
}
