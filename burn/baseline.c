#include "burn/baseline.h"

#include <string.h>

static bool has_model(const struct baseline *baseline, const struct gpu_identity *gpu) {
    for (int32_t i = 0; i < baseline->gpu_count; i++) {
        struct gpu_identity theirs = baseline->gpus[i].identity;
        if (gpu->units == UNKNOWN) // some drivers report the number of units only to a worker
            theirs.units = UNKNOWN;
        if (gpus_are_alike(&theirs, gpu))
            return true;
    }
    return false;
}

static void describe_model(const struct gpu_identity *gpu, char text[MESSAGE_SIZE]) {
    text_format(text, MESSAGE_SIZE, "%s (%s", gpu->model, gpu->arch);
    if (gpu->units != UNKNOWN)
        text_append(text, MESSAGE_SIZE, ", %d units", gpu->units);
    text_append(text, MESSAGE_SIZE, ")");
}

int baseline_check_models(const struct baseline *baseline, const json_t *inventory,
                          char error[SETTINGS_ERROR_SIZE]) {
    const json_t *gpus = json_object_get(inventory, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        struct gpu_identity gpu;
        // Skip a GPU that its driver cannot describe: the burn will give a better error for it.
        if (record_from_json(&gpu_identity_record, json_array_get(gpus, i), &gpu) < 0 ||
            !*gpu.arch || has_model(baseline, &gpu))
            continue;
        char ours[MESSAGE_SIZE], theirs[MESSAGE_SIZE];
        describe_model(&gpu, ours);
        describe_model(&baseline->gpus[0].identity, theirs);
        return REFUSE(error, "the record is of another model: it has %s, and %s here is %s", theirs,
                      gpu.id, ours);
    }
    return 0;
}

// With `before`, counts only the GPUs whose ids sort before it.
static int32_t count_watched(const struct node *node, const char *before) {
    int32_t count = 0;
    FOR_EACH_GPU (gpu, node)
        count += gpu_is_watched(node, gpu) && (!before || strcmp(gpu->identity.id, before) < 0);
    return count;
}

const struct throughput *baseline_find_counterpart(const struct baseline *baseline,
                                                   const struct node *node, const char *id) {
    if (count_watched(node, NULL) == baseline->gpu_count)
        return &baseline->gpus[count_watched(node, id)];
    for (int32_t i = 0; i < baseline->gpu_count; i++)
        if (strcmp(baseline->gpus[i].identity.id, id) == 0)
            return &baseline->gpus[i];
    return NULL;
}

static bool link_is_missing(const struct link *theirs, const struct link *ours) {
    return theirs && (!ours || (*theirs->kind && strcmp(theirs->kind, ours->kind) != 0));
}

static bool find_missing_link(const struct baseline *baseline, const struct node *node,
                              const char *from, const char *to, const struct links *links,
                              char *message) {
    const struct throughput *one = baseline_find_counterpart(baseline, node, from);
    const struct throughput *other = baseline_find_counterpart(baseline, node, to);
    const struct link *theirs =
        one && other ? links_find(&baseline->links, one->identity.id, other->identity.id) : NULL;
    if (!link_is_missing(theirs, links_find(links, from, to)))
        return false;
    text_format(message, MESSAGE_SIZE, "it lacks the link from %s to %s that --expect has%s%s%s",
                from, to, *theirs->kind ? " (" : "", theirs->kind, *theirs->kind ? ")" : "");
    return true;
}

bool baseline_find_missing(const struct baseline *baseline, const struct node *node,
                           const struct throughput *tested, int32_t tested_count,
                           const struct links *links, char message[MESSAGE_SIZE]) {
    const int32_t found = count_watched(node, NULL);
    if (node->policy.gpus.count == 0 && node->cards_found != UNKNOWN &&
        found < baseline->gpu_count) {
        text_format(message, MESSAGE_SIZE, "found %d of the %d GPUs that --expect has", found,
                    baseline->gpu_count);
        return true;
    }
    for (int32_t i = 0; i < tested_count; i++) {
        const struct throughput *gpu = &tested[i];
        const char *id = gpu->identity.id;
        const struct throughput *theirs = baseline_find_counterpart(baseline, node, id);
        if (theirs && gpu->readings.links_up < theirs->readings.links_up) {
            text_format(message, MESSAGE_SIZE, "%s has %.0f links up, and in --expect it has %.0f",
                        id, gpu->readings.links_up, theirs->readings.links_up);
            return true;
        }
        for (const struct throughput *peer = tested; peer < tested + tested_count; peer++)
            if (find_missing_link(baseline, node, id, peer->identity.id, links, message))
                return true;
    }
    return false;
}
