#include "cluster/slurm/installation.h"

#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"

// Slurm's prefix is the folder above the one that holds scontrol.
static void find_prefix(char prefix[PATH_MAX]) {
    text_format(prefix, PATH_MAX, "/usr/local");
    CLEANUP(freep) char *folders = strdup(getenv("PATH") ?: "");
    for (char *rest = folders, path[PATH_MAX], real[PATH_MAX]; rest;) {
        TEXT_FORMAT(path, "%s/scontrol", strsep(&rest, ":"));
        if (access(path, X_OK) == 0 && realpath(path, real)) {
            text_format(prefix, PATH_MAX, "%s", dirname(dirname(real)));
            return;
        }
    }
}

bool installation_find_conf(char path[PATH_MAX]) {
    text_format(path, PATH_MAX, "%s", getenv("SLURM_CONF") ?: "");
    if (*path)
        return true;
    char own[PATH_MAX];
    find_prefix(own);
    TEXT_APPEND(own, "/etc");
    // The last is where a configless slurmd keeps its copy.
    const char *const folders[] = {own, "/etc/slurm", "/run/slurm/conf"};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        text_format(path, PATH_MAX, "%s/slurm.conf", folders[i]);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static bool has_plugin(const char *plugin_dir, const char *name) {
    char folders[PATH_MAX], pattern[2 * PATH_MAX];
    if (*plugin_dir) {
        TEXT_SET(folders, plugin_dir);
    } else {
        find_prefix(folders);
        TEXT_APPEND(folders, "/{lib,lib64,lib/*-linux-*}/{slurm,slurm-wlm}");
    }
    bool found = false;
    for (char *rest = folders; rest && !found;) {
        TEXT_FORMAT(pattern, "%s/gpu_%s.so", strsep(&rest, ":"), name);
        glob_t matches = {0};
        found = glob(pattern, GLOB_BRACE, NULL, &matches) == 0;
        globfree(&matches);
    }
    return found;
}

// Every build has the plugin "generic", so without that we have looked in the wrong place.
static enum detection find_plugin(const char *plugin_dir, const char *name) {
    if (has_plugin(plugin_dir, name))
        return DETECTION_WORKS;
    return has_plugin(plugin_dir, "generic") ? DETECTION_ABSENT : DETECTION_UNCERTAIN;
}

// The library itself comes with the driver, and the daemon has found its GPUs through it.
enum detection installation_detects_with_nvml(const char *plugin_dir) {
    return find_plugin(plugin_dir, "nvml");
}

static bool loader_cache_lists(const char *library) {
    CLEANUP(fclosep) FILE *cache = fopen("/etc/ld.so.cache", "re");
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    while (cache && getdelim(&text, &size, '\0', cache) > 0)
        if (strcmp(strrchr(text, '/') ? strrchr(text, '/') + 1 : text, library) == 0)
            return true;
    return false;
}

// ROCm is outside the loader's usual folders, so slurmd may have the plugin and not the library.
enum detection installation_detects_with_rsmi(const char *plugin_dir) {
    const enum detection plugin = find_plugin(plugin_dir, "rsmi");
    return plugin == DETECTION_WORKS && !loader_cache_lists("librocm_smi64.so")
               ? DETECTION_UNCERTAIN
               : plugin;
}

bool installation_has_rocm_6(void) {
    char path[PATH_MAX];
    const char *rocm = getenv("ROCM_PATH");
    TEXT_FORMAT(path, "%s/.info/version", rocm && *rocm ? rocm : "/opt/rocm");
    CLEANUP(freep) char *version = NULL;
    return file_read_text(path, MESSAGE_SIZE, &version) == 0 && strtol(version, NULL, 10) >= 6;
}
