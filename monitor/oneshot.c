#include "monitor/oneshot.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "monitor/evaluate.h"
#include "monitor/schedule/commands.h"
#include "monitor/schedule/schedule.h"
#include "monitor/status.h"
#include "monitor/this_node.h"

struct oneshot {
    sd_event *loop;
    struct node *node;
    struct supervisor *supervisor;
    bool (*is_finished)(void *context);
    void *context;
    int failure;
    char *error;
};

static void stop_with_failure(struct oneshot *oneshot, int failure) {
    oneshot->failure = failure;
    supervisor_stop(oneshot->supervisor);
}

// Checks that the GPUs which the user named exist. The check is skipped until the driver has
// answered, so that a driver that is down is not reported as "there is no such GPU".
static int check_gpu_names(const struct node *node, char error[MESSAGE_SIZE]) {
    if (!node_is_inspected(node) || node->verdict.reason == REASON_DRIVER_UNAVAILABLE)
        return 0;
    return node_check_names(node, &node->policy.gpus, false, error);
}

static void on_reviewed(void *context) {
    struct oneshot *oneshot = context;
    if (!oneshot->failure && check_gpu_names(oneshot->node, oneshot->error) < 0)
        stop_with_failure(oneshot, -ENOENT);
    if (oneshot->is_finished(oneshot->context) && !oneshot->failure)
        sd_event_exit(oneshot->loop, 0);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    (void)source;
    struct oneshot *oneshot = context;
    text_format(oneshot->error, MESSAGE_SIZE, "interrupted by SIG%s",
                sigabbrev_np((int)info->ssi_signo));
    stop_with_failure(oneshot, -EINTR);
    return 0;
}

// Fills `signals` with those that stop a run. SIGHUP is left out if it is ignored, as under nohup,
// because signalfd would deliver it all the same.
void oneshot_fill_stop_signals(sigset_t *signals) {
    struct sigaction on_hangup;
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(signals, SIGHUP);
}

static int run_loop(struct oneshot *oneshot, const struct supervisor_hooks *hooks) {
    int error = sd_event_new(&oneshot->loop);
    sigset_t signals;
    oneshot_fill_stop_signals(&signals);
    for (int number = 1; number < NSIG && error >= 0; number++)
        if (sigismember(&signals, number) > 0)
            error = sd_event_add_signal(oneshot->loop, NULL, number, on_signal, oneshot);
    if (error >= 0)
        error = supervisor_new(oneshot->loop, oneshot->node, on_reviewed, oneshot,
                               &oneshot->supervisor);
    if (error >= 0) {
        supervisor_set_hooks(oneshot->supervisor, hooks, oneshot->context);
        error = sd_event_loop(oneshot->loop);
    }
    supervisor_free(oneshot->supervisor);
    sd_event_unref(oneshot->loop);
    return error;
}

int oneshot_supervise(struct node *node, const struct supervisor_hooks *hooks,
                      bool (*is_finished)(void *context), void *context, char error[MESSAGE_SIZE]) {
    struct oneshot oneshot = {
        .node = node, .is_finished = is_finished, .context = context, .error = error};
    sigset_t handled, before;
    oneshot_fill_stop_signals(&handled);
    sigaddset(&handled, SIGCHLD);
    sigprocmask(SIG_BLOCK, &handled, &before);
    const int result = run_loop(&oneshot, hooks);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (result < 0 && !oneshot.failure)
        text_format(error, MESSAGE_SIZE, "cannot supervise workers: %s", strerror(-result));
    return oneshot.failure ?: result;
}

// Creates a node for a single run without the daemon. It uses the daemon's rules, with all periodic
// work turned off.
struct node *oneshot_node_new(const struct settings *settings,
                              const struct oneshot_request *request) {
    static const struct gpu_names all;
    struct node *node = node_new_local(settings);
    if (!node)
        return NULL;
    node->advice_mode = ADVICE_RUN;
    node->policy.gpus = request->gpus;
    node->policy.seed = request->seed;
    node->policy.only_lists = request->task == ONESHOT_LIST;
    node->policy.inspection_interval = node->settings.interval = node->settings.max_age = NEVER;
    node->policy.max_speed_repeats = ROUNDS_TO_DEGRADE - 1;
    node->settings.full_interval = node->settings.driver_grace = 0;
    memset(node->settings.warnings, 0, sizeof node->settings.warnings);
    if (request->probes)
        node->settings.disable = ALL_PROBES & ~request->probes;
    if (request->gpus.count > 0)
        node->settings.expected = 0;
    if (request->task != ONESHOT_LIST)
        node_request_rounds(node, &all, request->level, moment_now(0));
    return node;
}

static void on_probe(void *context, const struct gpu *gpu, enum probe_id probe) {
    const struct oneshot_request *request = context;
    request->on_progress(request->context, gpu->identity.id, probe);
}

static bool node_is_idle(void *node) {
    return schedule_is_idle(node);
}

static int request_selftest(void *context, const struct gpu *gpu, struct probe_request *request,
                            struct moment now) {
    (void)context, (void)gpu, (void)now;
    request->selftest = true;
    return 0;
}

int oneshot_run(const struct settings *settings, const struct oneshot_request *request,
                json_t **document, char error[MESSAGE_SIZE]) {
    CLEANUP(node_freep) struct node *node = oneshot_node_new(settings, request);
    if (!node)
        return -ENOMEM;
    if (request->on_progress)
        node->observer = (struct node_observer){.probe = on_probe, .context = (void *)request};
    struct supervisor_hooks hooks = {0};
    if (request->task == ONESHOT_SELFTEST) {
        hooks.prepare_request = request_selftest;
        node->policy.max_retries = 0;
    }
    const int result = oneshot_supervise(node, &hooks, node_is_idle, node, error);
    if (result == -EINTR)
        text_append(error, MESSAGE_SIZE, ", so there is no verdict");
    if (result < 0)
        return result;

    const struct moment now = moment_now(0);
    if (request->task != ONESHOT_LIST)
        evaluate_node(node, now);
    *document =
        request->task == ONESHOT_LIST ? inventory_to_json(node, now) : status_to_json(node, now);
    return *document ? 0 : -ENOMEM;
}
