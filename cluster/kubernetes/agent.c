#include "cluster/kubernetes/agent.h"

#include <curl/curl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#include "cluster/kubernetes/enforcer.h"
#include "cluster/kubernetes/lift.h"
#include "cluster/kubernetes/names.h"
#include "cluster/kubernetes/pod_holds.h"
#include "common/log.h"
#include "monitor/clock.h"

#define DEFAULT_INTERVAL "2s"
// A large cluster's API should not hear from every healthy node at every poll.
#define DEFAULT_RESYNC "5min"

// A step that is repeated for ever, on a thread of its own.
struct loop {
    const char *purpose;
    int (*step)(void *state, char error[MESSAGE_SIZE]);
    void *state;
    int64_t interval;
};

static void *loop_run(void *context) {
    const struct loop *loop = context;
    const struct timespec pause = {loop->interval / SECOND, loop->interval % SECOND * 1000};
    char logged[MESSAGE_SIZE] = "";
    for (;; nanosleep(&pause, NULL)) {
        char error[MESSAGE_SIZE] = "";
        if (loop->step(loop->state, error) == 0)
            *error = '\0';
        if (*error && strcmp(error, logged) != 0)
            log_warning("cannot %s: %s", loop->purpose, error);
        else if (!*error && *logged)
            log_info("can %s again", loop->purpose);
        TEXT_SET(logged, error);
    }
    return NULL;
}

static bool read_duration_variable(const char *name, const char *otherwise, int64_t *duration) {
    const char *text = getenv(name);
    char error[SETTINGS_ERROR_SIZE];
    if (duration_read(text && *text ? text : otherwise, duration, error) == 0)
        return true;
    log_error("%s: %s", name, error);
    return false;
}

static const char *read_node_name(void) {
    const char *name = getenv("NODE_NAME") ?: "";
    if (*name && *name != '.' && strlen(name) <= 253 &&
        !name[strspn(name, DIGITS "abcdefghijklmnopqrstuvwxyz.-")])
        return name;
    log_error("NODE_NAME is \"%.80s\"; set it from the pod's spec.nodeName", name);
    return NULL;
}

// The two loops share nothing, so that an API server that hangs does not delay a new pod's hold.
static int run_loops(const struct agent_options *options, const struct settings *settings,
                     const struct api *api) {
    int64_t interval = 0, resync = 0;
    const char *node = read_node_name();
    if (!node || !read_duration_variable("GPUVET_INTERVAL", DEFAULT_INTERVAL, &interval) ||
        !read_duration_variable("GPUVET_RESYNC_SECONDS", DEFAULT_RESYNC, &resync))
        return EX_USAGE;
    if (interval == 0) {
        log_error("GPUVET_INTERVAL: it must not be 0");
        return EX_USAGE;
    }
    struct enforcer enforcer = {*api, options, settings, node, .resync = resync};
    struct pod_holds holds = {*api, options->kubelet_socket,  settings,
                              node, .applied = json_object(), .to_probe = json_object()};
    if (getenv("POD_NAMESPACE") && getenv("POD_NAME"))
        pod_owner_name(getenv("POD_NAMESPACE"), getenv("POD_NAME"), holds.own_pod);
    struct loop loops[] = {{"update the node", enforcer_step, &enforcer, interval},
                           {"follow the pods", pod_holds_step, &holds, interval}};

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    log_info("version " GPUVET_VERSION ", for the node %s", node);
    for (size_t i = 0; i < ARRAY_SIZE(loops); i++) {
        pthread_t thread;
        const int error = pthread_create(&thread, NULL, loop_run, &loops[i]);
        if (error) {
            log_errno(-error, "cannot start a thread");
            _exit(EXIT_FAILURE);
        }
    }
    // All that matters is kept by the daemon and the API, so there is nothing to finish.
    sigwait(&stop, &(int){0});
    _exit(EXIT_SUCCESS);
}

int agent_run(const struct agent_options *options, const struct settings *settings) {
    struct api api;
    char error[MESSAGE_SIZE];
    log_set_threshold(LOG_INFO);
    signal(SIGPIPE, SIG_IGN);
    if (api_init(&api, error) < 0) {
        log_error("%s", error);
        return EX_USAGE;
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    if (!options->lift)
        return run_loops(options, settings, &api);
    if (lift_everywhere(&api, options->condition, error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error);
    return EXIT_FAILURE;
}
