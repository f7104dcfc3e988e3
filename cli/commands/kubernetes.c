#include <dlfcn.h>
#include <sysexits.h>

#include "cli/commands.h"
#include "cluster/kubernetes/agent.h"
#include "common/log.h"
#include "monitor/workers/program_path.h"

#define DEFAULT_KUBELET_SOCKET "/var/lib/kubelet/pod-resources/kubelet.sock"

DEFINE_NAMES(taint_mode_names, "none", "node", "devices");

static int kubernetes(const struct options *options, const struct settings *settings) {
    const int taint = word_find(&taint_mode_names, options->taint ?: "node");
    if (taint < 0) {
        log_error("--taint: \"%.40s\" is not one of %s", options->taint,
                  option_specs[OPTION_TAINT].value);
        return EX_USAGE;
    }
    char path[PATH_MAX] = "";
    worker_program_path(KUBERNETES_MODULE, path);
    void *module = dlopen(path, RTLD_LAZY);
    __typeof__(agent_run) *run = module ? dlsym(module, "agent_run") : NULL;
    if (!run) {
        log_error("%s; reinstall gpuvet", dlerror());
        return EX_UNAVAILABLE;
    }
    const struct agent_options agent = {
        .taint = (enum taint_mode)taint,
        .condition = !GIVEN(options, NO_CONDITION),
        .lift = GIVEN(options, LIFT),
        .kubelet_socket = options->kubelet ?: DEFAULT_KUBELET_SOCKET,
    };
    return run(&agent, settings);
}

const struct command kubernetes_command = {
    .name = "kubernetes",
    .summary = "In a pod: hold other pods' GPUs, and keep pods off failed ones",
    .options = {WITH(TAINT), WITH(NO_CONDITION), WITH(KUBELET), WITH(LIFT)},
    .run = kubernetes,
};
