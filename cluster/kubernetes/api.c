#include "cluster/kubernetes/api.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/names.h"
#include "cluster/kubernetes/objects.h"
#include "cluster/kubernetes/request.h"
#include "monitor/clock.h"

#define DEFAULT_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define TIMEOUT (10 * SECOND)

enum { TAINT_TRIES = 5 };

// A cluster serves each kind in some of these. Kubernetes 1.32 has its devices only in v1beta1.
static const char *const resource_versions[] = {"resource.k8s.io/v1", "resource.k8s.io/v1beta2",
                                                "resource.k8s.io/v1beta1",
                                                "resource.k8s.io/v1alpha3"};

DEFINE_CLEANUP(FILE *, fclose)

int api_init(struct api *api, char error[MESSAGE_SIZE]) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || !port || !*port) {
        text_format(error, MESSAGE_SIZE,
                    "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set; this command "
                    "runs in a pod, which the Helm chart makes");
        return -EINVAL;
    }
    const bool is_ipv6 = strchr(host, ':');
    TEXT_FORMAT(api->server, "https://%s%s%s:%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                port);
    const char *account = getenv("GPUVET_ACCOUNT") ?: DEFAULT_ACCOUNT;
    TEXT_FORMAT(api->token_file, "%s/token", account);
    TEXT_FORMAT(api->ca_file, "%s/ca.crt", account);
    return 0;
}

// The kubelet renews the token, so it is read for each request.
static char *read_token(const struct api *api, char error[MESSAGE_SIZE]) {
    CLEANUP(fclosep) FILE *file = fopen(api->token_file, "re");
    char *token = NULL;
    if (!file || fscanf(file, "%ms", &token) != 1)
        text_format(error, MESSAGE_SIZE, "cannot read %s: %s", api->token_file,
                    file ? "it is empty" : strerror(errno));
    return token;
}

// Completes `request` and sends it. Its `url` is a path.
static int api_send(const struct api *api, struct request request, const json_t *body,
                    json_t **answer, char error[MESSAGE_SIZE]) {
    CLEANUP(freep) char *token = read_token(api, error);
    if (!token)
        return -EIO;
    char url[sizeof api->server + PATH_MAX];
    TEXT_FORMAT(url, "%s%s", api->server, request.url);
    request.url = url;
    request.token = token;
    request.ca_file = api->ca_file;
    request.timeout = TIMEOUT;
    return request_json(&request, body, answer, error);
}

int api_get_node(const struct api *api, const char *name, json_t **node, char error[MESSAGE_SIZE]) {
    char path[PATH_MAX];
    TEXT_FORMAT(path, "/api/v1/nodes/%s", name);
    return api_send(api, (struct request){.method = "GET", path}, NULL, node, error);
}

int api_list_nodes(const struct api *api, const char *token, json_t **page,
                   char error[MESSAGE_SIZE]) {
    char from[PATH_MAX];
    TEXT_FORMAT(from, "continue=%s", token);
    const char *const query[] = {"limit=200", from, NULL};
    return api_send(api, (struct request){.method = "GET", "/api/v1/nodes", query}, NULL, page,
                    error);
}

static int patch_taint(const struct api *api, const json_t *node, bool tainted,
                       char error[MESSAGE_SIZE]) {
    char path[PATH_MAX];
    TEXT_FORMAT(path, "/api/v1/nodes/%s", object_name(node));
    json_auto_t *patch = taint_patch(node, tainted);
    const struct request request = {
        .method = "PATCH", .url = path, .content_type = "application/merge-patch+json"};
    return api_send(api, request, patch, NULL, error);
}

int api_set_taint(const struct api *api, const json_t *node, bool tainted,
                  char error[MESSAGE_SIZE]) {
    int result = patch_taint(api, node, tainted, error);
    for (int tries = 1; result == -EBUSY && tries < TAINT_TRIES; tries++) {
        json_auto_t *newer = NULL;
        result = api_get_node(api, object_name(node), &newer, error)
                     ?: patch_taint(api, newer, tainted, error);
    }
    return result;
}

int api_patch_node_status(const struct api *api, const json_t *node, const json_t *patch,
                          char error[MESSAGE_SIZE]) {
    char path[PATH_MAX];
    TEXT_FORMAT(path, "/api/v1/nodes/%s/status", object_name(node));
    const struct request request = {
        .method = "PATCH", .url = path, .content_type = "application/strategic-merge-patch+json"};
    return api_send(api, request, patch, NULL, error);
}

// Lists in the newest version that is served. If none is, or our role does not allow it, `list`
// stays NULL, which is no failure.
static int list_resources(const struct api *api, const char *plural, const char *selector,
                          json_t **list, const char **version, char error[MESSAGE_SIZE]) {
    const char *const query[] = {selector, NULL};
    char why[MESSAGE_SIZE] = "";
    int result = -ENOENT;
    for (size_t i = 0; result == -ENOENT && i < ARRAY_SIZE(resource_versions); i++) {
        char path[PATH_MAX];
        *version = resource_versions[i];
        TEXT_FORMAT(path, "/apis/%s/%s", *version, plural);
        result = api_send(api, (struct request){.method = "GET", path, query}, NULL, list, why);
    }
    if (result == 0 || result == -ENOENT || result == -EACCES)
        return 0;
    text_format(error, MESSAGE_SIZE, "%s", why);
    return result;
}

int api_list_devices(const struct api *api, const char *node, json_t **devices,
                     char error[MESSAGE_SIZE]) {
    char selector[MESSAGE_SIZE];
    TEXT_FORMAT(selector, "fieldSelector=spec.nodeName=%s", node);
    json_auto_t *slices = NULL;
    const char *version = NULL;
    const int result = list_resources(api, "resourceslices", selector, &slices, &version, error);
    if (result == 0)
        *devices = devices_from_slices(slices);
    return result;
}

int api_list_rules(const struct api *api, const char *node, struct rule_list *rules,
                   char error[MESSAGE_SIZE]) {
    char label[GPU_NAME_SIZE], selector[MESSAGE_SIZE];
    node_label_value(node ?: "", label);
    TEXT_FORMAT(selector, "labelSelector=" NODE_LABEL "%s%s", node ? "=" : "", label);
    return list_resources(api, "devicetaintrules", selector, &rules->list, &rules->api_version,
                          error);
}

int api_create_rule(const struct api *api, const json_t *rule, char error[MESSAGE_SIZE]) {
    char path[PATH_MAX];
    TEXT_FORMAT(path, "/apis/%s/devicetaintrules", text_at(rule, "apiVersion"));
    return api_send(api, (struct request){.method = "POST", path}, rule, NULL, error);
}

int api_delete_rule(const struct api *api, const struct rule_list *rules, const json_t *rule,
                    char error[MESSAGE_SIZE]) {
    // Without a name, the request would delete every rule.
    if (!*object_name(rule))
        return 0;
    char path[PATH_MAX];
    TEXT_FORMAT(path, "/apis/%s/devicetaintrules/%s", rules->api_version, object_name(rule));
    const int result = api_send(api, (struct request){.method = "DELETE", path}, NULL, NULL, error);
    return result == -ENOENT ? 0 : result;
}
