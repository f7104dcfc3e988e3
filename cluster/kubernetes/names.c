#include "cluster/kubernetes/names.h"

#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "monitor/settings.h"

enum { HASH_LENGTH = 9 }; // a separator and eight digits

static bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, 0) == 0;
}

// Both vendors also advertise network cards, so their domains alone say nothing.
bool resource_is_gpu(const char *resource) {
    return matches("*/*gpu*", resource) || matches("nvidia.com/mig-*", resource) ||
           matches("amd.com/?px_nps*", resource);
}

bool dra_driver_is_gpu(const char *driver) {
    return strcmp(driver, "gpu.nvidia.com") == 0 || strcmp(driver, "gpu.amd.com") == 0;
}

static uint32_t fnv1a(const char *text) {
    uint32_t hash = 0x811c9dc5;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x01000193;
    return hash;
}

static void shorten(const char *text, char separator, char name[GPU_NAME_SIZE]) {
    if (strlen(text) < GPU_NAME_SIZE)
        text_format(name, GPU_NAME_SIZE, "%s", text);
    else
        text_format(name, GPU_NAME_SIZE, "%.*s%c%08" PRIx32, GPU_NAME_SIZE - 1 - HASH_LENGTH, text,
                    separator, fnv1a(text));
}

void pod_owner_name(const char *pod_namespace, const char *name, char owner[GPU_NAME_SIZE]) {
    char whole[sizeof OWNER_PREFIX + 63 + 1 + 253];
    TEXT_FORMAT(whole, OWNER_PREFIX "%s/%s", pod_namespace, name);
    shorten(whole, '~', owner);
}

bool owner_is_pod(const char *owner) {
    return matches(OWNER_PREFIX "*/*", owner);
}

void node_label_value(const char *node, char value[GPU_NAME_SIZE]) {
    shorten(node, '_', value);
}

// AMD's plugin names a card's further partitions by their platform devices.
static bool find_render_node(const char *platform_device, const char *sysfs,
                             char name[GPU_NAME_SIZE]) {
    char pattern[PATH_MAX];
    TEXT_FORMAT(pattern, "%s/devices/platform/%s/drm/renderD*", sysfs, platform_device);
    glob_t found = {0};
    const bool is_unique = glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1;
    if (is_unique)
        text_format(name, GPU_NAME_SIZE, "/dev/dri%s", strrchr(found.gl_pathv[0], '/'));
    globfree(&found);
    return is_unique;
}

static bool is_numbered(const char *text, const char *prefix) {
    const size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 && text[length] &&
           !text[length + strspn(text + length, DIGITS)];
}

bool plugin_id_to_gpu_name(const char *id, const char *sysfs, char name[GPU_NAME_SIZE]) {
    *name = '\0';
    if (matches("MIG-*", id))
        return true;
    // A shared GPU has several ids: "UUID::2" from NVIDIA's plugin, "nvidia0/vgpu2" from GKE's.
    const char *replica = strstr(id, "::") ?: strchrnul(id, '/');
    char whole[GPU_NAME_SIZE];
    if (replica - id >= GPU_NAME_SIZE)
        return false;
    TEXT_FORMAT(whole, "%.*s", (int)(replica - id), id);

    if (is_numbered(whole, "amdgpu_xcp_"))
        return find_render_node(whole, sysfs, name);
    if (is_numbered(whole, "nvidia")) {
        text_format(name, GPU_NAME_SIZE, "/dev/%s", whole);
        return true;
    }
    // A plugin's own numbers need not be the smi tool's, so only a UUID or an address will do.
    struct gpu_names parsed = {0};
    char error[SETTINGS_ERROR_SIZE];
    if (gpu_names_parse(whole, &parsed, error) < 0 || parsed.count != 1 ||
        !gpu_name_is_stable(parsed.names[0]))
        return false;
    text_format(name, GPU_NAME_SIZE, "%s", parsed.names[0]);
    return true;
}

bool plugin_id_is_gpu(const char *id, const char *sysfs, const json_t *status) {
    char name[GPU_NAME_SIZE];
    return plugin_id_to_gpu_name(id, sysfs, name) && (!*name || status_has_gpu(status, name));
}

bool gpu_has_name(const json_t *gpu, const char *name) {
    struct gpu_identity identity = {.index = UNKNOWN};
    TEXT_SET(identity.id, text_at(gpu, "id"));
    TEXT_SET(identity.uuid, text_at(gpu, "uuid"));
    TEXT_SET(identity.device, text_at(gpu, "device"));
    return gpu_name_matches(name, &identity);
}

bool status_has_gpu(const json_t *status, const char *name) {
    EACH_IN (gpu, status, "gpus")
        if (gpu_has_name(gpu, name))
            return true;
    return false;
}
