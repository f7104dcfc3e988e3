#include "monitor/oneshot.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "monitor/burn/burn.h"
#include "monitor/burn/host_memory.h"
#include "monitor/evaluate.h"
#include "monitor/schedule/commands.h"
#include "monitor/schedule/schedule.h"
#include "monitor/status.h"
#include "monitor/supervisor.h"
#include "monitor/this_node.h"

struct oneshot {
    sd_event *loop;
    struct node *node;
    struct supervisor *supervisor;
    const struct oneshot_request *request;
    int failure;
    char *error;
};

static void stop(struct oneshot *oneshot, int failure) {
    oneshot->failure = failure;
    supervisor_stop(oneshot->supervisor);
}

// Where the driver is down, that is the answer, and not that the GPU is unheard of.
static int check_names(const struct oneshot *oneshot) {
    const struct node *node = oneshot->node;
    if (!node_is_inspected(node) || node->verdict.reason == REASON_DRIVER_UNAVAILABLE)
        return 0;
    return node_check_names(node, &node->scope.gpus, false, oneshot->error);
}

static void on_reviewed(void *context) {
    struct oneshot *oneshot = context;
    if (!oneshot->failure && check_names(oneshot) < 0)
        stop(oneshot, -ENOENT);
    const struct burn *burn = oneshot->node->burn;
    if (burn && oneshot->request->on_burn)
        oneshot->request->on_burn(oneshot->request->context, burn);
    if (!oneshot->failure && (burn ? burn->over : schedule_is_idle(oneshot->node)))
        sd_event_exit(oneshot->loop, 0);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    (void)source;
    struct oneshot *oneshot = context;
    text_format(oneshot->error, MESSAGE_SIZE,
                oneshot->node->burn ? "the burn was interrupted by SIG%s"
                                    : "interrupted by SIG%s, so there is no verdict",
                sigabbrev_np((int)info->ssi_signo));
    stop(oneshot, -EINTR);
    return 0;
}

static void on_probe(void *context, const struct gpu *gpu, enum probe_id probe) {
    const struct oneshot_request *request = ((const struct oneshot *)context)->request;
    if (request->on_progress)
        request->on_progress(request->context, gpu->identity.id, probe);
}

// The daemon's rules, with nothing that waits for a later time.
static struct node *node_for(const struct settings *settings,
                             const struct oneshot_request *request) {
    static const struct gpu_names all;
    struct node *node = node_new_local(settings);
    if (!node)
        return NULL;
    node->scope.once = true;
    node->advice_mode = request->task == ONESHOT_BURN ? ADVICE_BURN : ADVICE_RUN;
    node->scope.gpus = request->gpus;
    node->scope.seed = request->seed;
    node->scope.selftest = request->task == ONESHOT_SELFTEST;
    node->settings.interval = node->settings.max_age = NEVER;
    node->settings.full_interval = node->settings.driver_grace = 0;
    node->settings.warning[0] = '\0';
    if (request->probes)
        node->settings.disable = ALL_PROBES & ~request->probes;
    if (request->gpus.count > 0)
        node->settings.expected = 0;
    if (request->task != ONESHOT_LIST)
        node_request_rounds(node, &all, request->level, moment_now(0));
    return node;
}

static int run_loop(struct oneshot *oneshot) {
    int error = oneshot->node ? sd_event_new(&oneshot->loop) : -ENOMEM;
    if (error >= 0)
        error = sd_event_add_signal(oneshot->loop, NULL, SIGINT, on_signal, oneshot);
    if (error >= 0)
        error = sd_event_add_signal(oneshot->loop, NULL, SIGTERM, on_signal, oneshot);
    if (error >= 0)
        error = supervisor_new(oneshot->loop, oneshot->node, on_reviewed, oneshot,
                               &oneshot->supervisor);
    if (error >= 0)
        error = sd_event_loop(oneshot->loop);
    supervisor_free(oneshot->supervisor);
    sd_event_unref(oneshot->loop);
    return error;
}

static json_t *document_of(struct node *node, enum oneshot_task task) {
    const struct moment now = moment_now(0);
    if (task == ONESHOT_LIST)
        return inventory_to_json(node, now);
    evaluate_node(node, now);
    json_auto_t *status = status_to_json(node, now);
    return status && node->burn && burn_add_to_status(node->burn, status) < 0 ? NULL : TAKE(status);
}

int oneshot_run(const struct settings *settings, const struct oneshot_request *request,
                json_t **document, char error[MESSAGE_SIZE]) {
    sigset_t handled, before;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_BLOCK, &handled, &before);
    CLEANUP(node_freep) struct node *node = node_for(settings, request);
    struct oneshot oneshot = {.node = node, .request = request, .error = error};
    if (node)
        node->observer = (struct node_observer){.probe = on_probe, .context = &oneshot};
    const bool burns = request->task == ONESHOT_BURN;
    CLEANUP(burn_freep)
    struct burn *burn =
        node && burns ? burn_new(node, &request->burn, host_memory_available("")) : NULL;
    int result = burns && !burn ? -ENOMEM : run_loop(&oneshot);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (burn && oneshot.failure == -EINTR && node_is_inspected(node))
        burn_interrupt(burn, error, moment_now(0));
    else if (oneshot.failure)
        return oneshot.failure;

    if (result >= 0) {
        *document = document_of(node, request->task);
        result = *document ? 0 : -ENOMEM;
    }
    if (result < 0)
        text_format(error, MESSAGE_SIZE, "cannot supervise workers: %s", strerror(-result));
    return result;
}
