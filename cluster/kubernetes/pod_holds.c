#include "cluster/kubernetes/pod_holds.h"

#include <errno.h>
#include <string.h>

#include "cluster/kubernetes/daemon_client.h"
#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/kubelet_client.h"
#include "cluster/kubernetes/names.h"
#include "common/log.h"
#include "monitor/clock.h"

#define TIMEOUT (10 * SECOND)
// A round goes on when its client has left, so waiting longer would only delay the next hold.
#define ROUND_WAIT (500 * MILLISECOND)
// A GPU is busy until the driver has freed its last job's memory.
#define PROBE_RETRY_TIME (30 * SECOND)

static json_t *list_pods(const struct pod_holds *holds, const json_t *status,
                         char error[MESSAGE_SIZE]) {
    json_auto_t *pods = kubelet_list_pods(
        holds->kubelet_socket, &(struct known_gpus){status, holds->settings->sysfs}, error);
    // A kubelet that has just started lists no pods until the API server has told it of them.
    if (!pods || !*holds->own_pod || json_object_get(pods, holds->own_pod))
        return TAKE(pods);
    text_format(error, MESSAGE_SIZE, "%s: the kubelet does not know its pods yet",
                holds->kubelet_socket);
    return NULL;
}

static bool list_has(const json_t *list, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)) ?: "", text) == 0)
            return true;
    return false;
}

static bool gpu_is_held_by(const json_t *gpu, const char *owner) {
    return list_has(json_object_get(gpu, "holds"), owner);
}

static bool owner_holds_any(const json_t *status, const char *owner) {
    EACH_IN (gpu, status, "gpus")
        if (gpu_is_held_by(gpu, owner))
            return true;
    return false;
}

static bool gpu_is_among(const json_t *gpu, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (gpu_has_name(gpu, json_string_value(json_array_get(names, i))))
            return true;
    return false;
}

static bool status_has_all(const json_t *status, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!status_has_gpu(status, json_string_value(json_array_get(names, i))))
            return false;
    return names;
}

static void add_name(json_t *names, const char *name) {
    if (*name && !list_has(names, name))
        json_array_append_new(names, json_string(name));
}

// A DRA device has only its card's address, so it stands for all the card's partitions.
static bool add_claimed_gpus(const json_t *devices, const json_t *status, const json_t *pod,
                             json_t *names) {
    EACH_IN (claimed, pod, "claimed") {
        const char *card = text_at(devices_find(devices, claimed), "card");
        if (!*card)
            return false;
        add_name(names, card);
        EACH_IN (gpu, status, "gpus")
            if (text_is(gpu, "card", card))
                add_name(names, text_at(gpu, "id"));
    }
    return true;
}

// The daemon's names for the pod's GPUs, or NULL if any cannot be found.
static json_t *find_gpu_names(const struct pod_holds *holds, const json_t *devices,
                              const json_t *status, const json_t *pod) {
    json_auto_t *names = json_array();
    EACH_IN (id, pod, "ids") {
        char name[GPU_NAME_SIZE];
        if (!plugin_id_to_gpu_name(json_string_value(id), holds->settings->sysfs, name))
            return NULL;
        add_name(names, name);
    }
    return add_claimed_gpus(devices, status, pod, names) ? TAKE(names) : NULL;
}

// Ends the owner's holds, but for those on the GPUs that `keep` names, if it is not NULL.
static int release(struct pod_holds *holds, const json_t *status, const char *owner,
                   const json_t *keep, char error[MESSAGE_SIZE]) {
    json_auto_t *ids = json_array();
    EACH_IN (gpu, status, "gpus")
        if (gpu_is_held_by(gpu, owner) && !(keep && gpu_is_among(gpu, keep)))
            add_name(ids, text_at(gpu, "id"));
    if (keep && json_array_size(ids) == 0)
        return 0;
    // The answer may be lost although the hold has ended, so these are noted first.
    const int64_t deadline = moment_now(0).steady + PROBE_RETRY_TIME;
    for (size_t i = 0; i < json_array_size(ids); i++)
        json_object_set_new(holds->to_probe, json_string_value(json_array_get(ids, i)),
                            json_pack("{sI}", "until", (json_int_t)deadline));
    json_t *body = json_pack("{ss sO*}", "owner", owner, "gpus", keep ? ids : NULL);
    const int result = daemon_control(holds->settings, "release", body, TIMEOUT, NULL, error);
    if (result == 0)
        log_info("released the GPUs of %s", owner);
    return result;
}

// NULL `names` hold every GPU, and so do names that the daemon does not know.
static int hold(const struct pod_holds *holds, const char *owner, json_t *names, json_t **status,
                char error[MESSAGE_SIZE]) {
    json_t *body = json_pack("{ss sO*}", "owner", owner, "gpus", names);
    int result = daemon_control(holds->settings, "hold", body, TIMEOUT, status, error);
    const bool holds_all = !names || result == -ENOENT;
    if (names && holds_all)
        result = daemon_control(holds->settings, "hold", json_pack("{ss}", "owner", owner), TIMEOUT,
                                status, error);
    if (result == 0 && holds_all)
        log_warning("cannot tell which GPUs %s has, so it holds them all", owner);
    else if (result == 0)
        log_info("holding the GPUs of %s", owner);
    return result;
}

static bool needs_hold(const json_t *status, const char *owner, const json_t *names) {
    if (names && json_array_size(names) == 0)
        return false;
    EACH_IN (gpu, status, "gpus")
        if (gpu_is_among(gpu, names) && !gpu_is_held_by(gpu, owner))
            return true;
    // While the API is down a claim's GPUs cannot be named, so a hold from before is kept.
    return !owner_holds_any(status, owner);
}

static bool hold_is_in_place(const struct pod_holds *holds, const json_t *status, const char *owner,
                             const json_t *pod) {
    const json_t *applied = json_object_get(holds->applied, owner);
    return json_equal(json_object_get(applied, "pod"), pod) &&
           flag_at(applied, "shown") == owner_holds_any(status, owner);
}

static bool status_has_any(const json_t *status, const json_t *names) {
    EACH_IN (gpu, status, "gpus")
        if (!names || gpu_is_among(gpu, names))
            return true;
    return false;
}

// A pod can be replaced between two polls by one of the same name with other GPUs. Those of the old
// one are released.
static int hold_for_pod(struct pod_holds *holds, const json_t *status, const char *owner,
                        json_t *pod, char error[MESSAGE_SIZE]) {
    json_auto_t *devices = NULL, *after = NULL;
    const int listed = length_at(pod, "claimed") == 0
                           ? 0
                           : api_list_devices(&holds->api, holds->node, &devices, error);
    json_auto_t *names = find_gpu_names(holds, devices, status, pod);
    const json_t *before = json_object_get(json_object_get(holds->applied, owner), "pod");
    const bool knows_all = status_has_all(status, names);
    const bool may_have_others = before && !json_equal(before, pod) && !knows_all;

    int result = knows_all ? release(holds, status, owner, names, error) : 0;
    if (result == 0 && (needs_hold(status, owner, names) || may_have_others))
        result = hold(holds, owner, names, &after, error);
    const bool shown = status_has_any(status, names) || owner_holds_any(after ?: status, owner);
    // Without the API the next poll tries again. -EBUSY comes for a hold that is in force.
    if (listed < 0)
        json_object_del(holds->applied, owner);
    else if (result == 0 || result == -EBUSY)
        json_object_set_new(holds->applied, owner,
                            json_pack("{sO sb}", "pod", pod, "shown", shown));
    return result ?: listed;
}

static int hold_new_pods(struct pod_holds *holds, const json_t *status, json_t *pods,
                         char error[MESSAGE_SIZE]) {
    int result = 0;
    const char *owner;
    json_t *pod;
    json_object_foreach (pods, owner, pod)
        if (pod_has_gpus(pod) && !hold_is_in_place(holds, status, owner, pod))
            result = hold_for_pod(holds, status, owner, pod, error) ?: result;
    return result;
}

// The daemon's own list of holds also has the pods that ended while this program was not running.
static int release_ended_pods(struct pod_holds *holds, const json_t *status, const json_t *pods,
                              char error[MESSAGE_SIZE]) {
    json_auto_t *owners = json_copy(holds->applied);
    EACH_IN (gpu, status, "gpus")
        EACH_IN (owner, gpu, "holds")
            if (owner_is_pod(json_string_value(owner) ?: ""))
                json_object_set(owners, json_string_value(owner), json_null());
    const char *owner;
    json_t *unused;
    json_object_foreach (owners, owner, unused) {
        if (pod_has_gpus(json_object_get(pods, owner)))
            continue;
        const int result = release(holds, status, owner, NULL, error);
        if (result < 0)
            return result;
        json_object_del(holds->applied, owner);
    }
    return 0;
}

// Asks for a round on each released GPU, and again at each poll that finds it still busy.
static void probe_released_gpus(struct pod_holds *holds, const json_t *status) {
    json_auto_t *ids = json_array();
    EACH_IN (gpu, status, "gpus") {
        const char *id = text_at(gpu, "id");
        json_t *wish = json_object_get(holds->to_probe, id);
        const bool is_skipped = flag_at(gpu, "busy") && length_at(gpu, "holds") == 0;
        if (wish && moment_now(0).steady < count_at(wish, "until") &&
            (is_skipped || !flag_at(wish, "asked"))) {
            add_name(ids, id);
            json_object_set_new(wish, "asked", json_true());
        } else {
            json_object_del(holds->to_probe, id);
        }
    }
    char ignored[MESSAGE_SIZE];
    if (json_array_size(ids) > 0)
        daemon_control(holds->settings, "run", json_pack("{sO}", "gpus", ids), ROUND_WAIT, NULL,
                       ignored);
}

int pod_holds_step(void *context, char error[MESSAGE_SIZE]) {
    struct pod_holds *holds = context;
    json_auto_t *status = NULL;
    if (daemon_get_verdicts(holds->settings, &status, error) < 0)
        return -EIO;
    json_auto_t *pods = list_pods(holds, status, error);
    if (!pods)
        return -EIO;
    // Holds come first, so that a GPU that has gone straight to another pod is not probed.
    const int held = hold_new_pods(holds, status, pods, error);
    const int released = release_ended_pods(holds, status, pods, error);
    probe_released_gpus(holds, status);
    return released ?: held;
}
