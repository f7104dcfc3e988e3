#include "cli/judgement.h"

#include <string.h>

#include "cli/phrase.h"

enum { NPD_BYTES = 80 };

static void set_verdict(struct judgement *judgement, enum state state, const char *reason,
                        const char *message) {
    judgement->state = state;
    TEXT_SET(judgement->reason, reason);
    TEXT_SET(judgement->message, message);
}

static struct judgement verdict_of(const json_t *subject) {
    struct judgement judgement = {0};
    set_verdict(&judgement, state_of(subject), text_at(subject, "reason"),
                text_at(subject, "message"));
    TEXT_SET(judgement.gpu, text_at(subject, "id"));
    return judgement;
}

static struct judgement judge_gpu(const json_t *status, const json_t *gpu, bool fresh) {
    struct judgement judgement = verdict_of(gpu);
    if (!fresh || flag_at(gpu, "fresh") || is_worse(judgement.state, STATE_DEGRADED))
        return judgement;

    const bool paused = json_is_object(json_object_get(status, "paused"));
    const bool busy = flag_at(gpu, "busy") || length_at(gpu, "holds") > 0;
    if (!paused && !busy)
        set_verdict(&judgement, STATE_UNKNOWN, "incomplete",
                    "no fresh round has ended; see `gpuvet status`, or raise --timeout");
    else if (judgement.state == STATE_HEALTHY)
        set_verdict(&judgement, STATE_UNTESTED, paused ? "paused" : "busy",
                    paused ? "no fresh round runs until `gpuvet resume`"
                           : "no fresh round ran, because a job has the GPU");
    return judgement;
}

struct judgement judge_status(const json_t *status, const struct gpu_names *gpus, bool fresh) {
    struct judgement worst = {.state = STATE_HEALTHY};
    size_t judged = 0;
    EACH_IN (gpu, status, "gpus") {
        if (!gpu_is_named(gpu, gpus))
            continue;
        const struct judgement one = judge_gpu(status, gpu, fresh);
        if (judged++ == 0 || is_worse(one.state, worst.state))
            worst = one;
        else if (one.state == worst.state)
            worst.others++;
    }

    const char *stranger = status_find_stranger(status, gpus);
    char message[MESSAGE_SIZE];
    if (gpus->count == 0 && is_worse(state_of(status), worst.state)) {
        worst = verdict_of(status);
    } else if (stranger) {
        TEXT_FORMAT(message, "no GPU is called \"%s\"; `gpuvet status` lists them", stranger);
        judgement_doubt(&worst, "no_gpus", message);
    } else if (judged == 0) {
        judgement_doubt(&worst, "no_gpus", "the daemon knows no GPU; see `gpuvet doctor`");
    } else if (worst.state == STATE_HEALTHY) {
        worst = (struct judgement){.state = STATE_HEALTHY, .reason = "ok"};
        TEXT_FORMAT(worst.message, "%s passed%s", phrase_plural(judged, "GPU").text,
                    fresh ? " a fresh round" : "");
    }
    worst.simulated = flag_at(status, "simulated");
    return worst;
}

void judgement_doubt(struct judgement *judgement, const char *reason, const char *message) {
    if (judgement->state == STATE_FAILED) {
        const size_t used = strlen(judgement->message);
        text_format(judgement->message + used, sizeof judgement->message - used, " (also %s)",
                    reason);
        return;
    }
    *judgement = (struct judgement){.simulated = judgement->simulated};
    set_verdict(judgement, STATE_UNKNOWN, reason, message);
}

static void cut_to(char *line, size_t most) {
    if (strlen(line) <= most)
        return;
    char *end = line + most - strlen("...");
    while ((*end & 0xc0) == 0x80)
        end--;
    memcpy(end, "...", sizeof "...");
}

void judgement_line(const struct judgement *judgement, enum consumer consumer,
                    char line[CHECK_LINE_SIZE]) {
    char others[32] = "", cause[128] = "";
    if (judgement->others > 0)
        TEXT_FORMAT(others, " (and %d more)", judgement->others);
    if (judgement->state != STATE_HEALTHY)
        TEXT_FORMAT(cause, "%s%s%s%s: ", judgement->gpu, others, *judgement->gpu ? " " : "",
                    judgement->reason);
    text_format(line, CHECK_LINE_SIZE, "%s: %s%s%s",
                name_of(&verdict_state_names, (int)judgement->state),
                judgement->simulated ? "[simulated] " : "", cause, judgement->message);

    // Nagios reads what follows a bar as performance data.
    for (char *bar = line; (bar = strchr(bar, '|'));)
        *bar = '/';
    if (consumer == CONSUMER_NPD)
        cut_to(line, NPD_BYTES - strlen("\n"));
}

int judgement_exit_status(const struct judgement *judgement, enum consumer consumer, bool strict) {
    const enum state state =
        strict && judgement->state == STATE_UNKNOWN ? STATE_FAILED : judgement->state;
    if (consumer == CONSUMER_NAGIOS)
        return state_exit_status(state);
    if (consumer == CONSUMER_NPD && state == STATE_UNKNOWN)
        return 2;
    return state == STATE_FAILED ? 1 : 0;
}
