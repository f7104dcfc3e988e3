#include "monitor/schedule/commands.h"

#include <errno.h>

#include "monitor/inventory/inventory.h"
#include "monitor/schedule/schedule.h"

static bool gpu_is_selected(const struct node *node, const struct gpu_names *names,
                            const struct gpu *gpu) {
    return gpu_is_watched(node, gpu) && gpu_matches_names(names, gpu);
}

int64_t node_request_rounds(struct node *node, const struct gpu_names *names, enum level level,
                            struct moment now) {
    const int64_t ticket = ++node->last_ticket;
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_selected(node, names, gpu))
            schedule_round(node, gpu, ticket, level, now);
    if (names->count == 0) {
        node->node_tickets[level] = ticket;
        schedule_inspect_now(node);
    }
    return ticket;
}

int64_t node_request_inspection(struct node *node) {
    schedule_inspect_now(node);
    return ++node->last_ticket;
}

bool node_awaits_inspection(const struct node *node, int64_t ticket) {
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const struct inspections *inspections = &node->inspections[platform];
        if (node->settings.platforms[platform] && !inspections->stuck &&
            inspections->ticket_ended < ticket)
            return !node->pause.active;
    }
    return false;
}

bool node_request_is_complete(const struct node *node, const struct gpu_names *names,
                              int64_t ticket, enum level level) {
    FOR_EACH_GPU (gpu, node) {
        const struct tickets *tickets = &gpu->schedule.tickets[level];
        const bool open = tickets->answered < ticket && (tickets->waiting || tickets->serving);
        if (gpu_is_selected(node, names, gpu) && (open || gpu_unconfirmed_failure(gpu)))
            return false;
    }
    return names->count > 0 || !node_awaits_inspection(node, ticket);
}

static bool has_unresolved_failure(const struct gpu *gpu) {
    const struct retries *retries = &gpu->schedule.retries;
    return !findings_failures(&gpu->health.findings) &&
           (gpu_may_be_hung(gpu) || (retries->left > 0 && !retries->advisory));
}

void node_request_pending_retries(struct node *node, const struct gpu_names *names,
                                  struct moment now) {
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_selected(node, names, gpu) && has_unresolved_failure(gpu) &&
            !gpu_unconfirmed_failure(gpu))
            schedule_round(node, gpu, ++node->last_ticket, LEVEL_QUICK, now);
}

bool node_has_verdict_pending(const struct node *node, const struct gpu_names *names,
                              int64_t asked_at) {
    FOR_EACH_GPU (gpu, node) {
        const struct round *round = &gpu->round;
        const bool nearly_over = gpu->schedule.phase == PHASE_PROBING &&
                                 round->plan.level == LEVEL_QUICK &&
                                 round->started.steady < asked_at;
        if (gpu_is_selected(node, names, gpu) &&
            (gpu_unconfirmed_failure(gpu) || nearly_over ||
             (has_unresolved_failure(gpu) && schedule_has_request(&gpu->schedule))))
            return true;
    }
    return false;
}

int node_hold(struct node *node, const struct gpu_names *names, const char *owner,
              struct moment now) {
    bool holds_all = names->count > 0 || holds_add(&node->holds, owner, now.wall);
    FOR_EACH_GPU (gpu, node)
        if (gpu_matches_names(names, gpu))
            holds_all &= holds_add(&gpu->schedule.holds, owner, now.wall);
    return holds_all ? 0 : -ENOSPC;
}

void node_release(struct node *node, const struct gpu_names *names, const char *owner) {
    bool holds_more = false;
    FOR_EACH_GPU (gpu, node) {
        if (gpu_matches_names(names, gpu))
            holds_remove(&gpu->schedule.holds, owner);
        holds_more |= gpu_is_watched(node, gpu) && holds_have(&gpu->schedule.holds, owner);
        // Let every GPU be tested at once, since with gpus.when_busy = skip_all this job blocked
        // them all. A GPU whose last test hung or crashed keeps its delay.
        if (gpu->schedule.aborts_in_a_row == 0)
            gpu->schedule.ticks_to_skip = 0;
    }
    // If a job that reserved the whole node has now released every monitored GPU, drop its
    // reservation of the node and of the excluded GPUs too.
    if (!holds_more && holds_have(&node->holds, owner)) {
        holds_remove(&node->holds, owner);
        FOR_EACH_GPU (gpu, node)
            holds_remove(&gpu->schedule.holds, owner);
    }
    schedule_inspect_now(node);
}

void node_pause(struct node *node, int64_t duration, const char *reason, struct moment now) {
    node->last_change = now;
    node->pause = (struct pause){.active = true, .since = now, .duration = duration};
    TEXT_SET(node->pause.reason, reason);
    inventory_pause(node);
}

bool gpu_is_named_by_unseen_slot(const struct gpu_names *names, const struct gpu *gpu) {
    return !gpu->presence.identified && !gpu->presence.retired && names->count > 0 &&
           gpu_matches_names(names, gpu) && !gpu_is_named_by_uuid(names, gpu);
}

bool card_is_selected(const struct node *node, const struct gpu_names *names,
                      const struct gpu *gpu) {
    return gpu_is_selected(node, names, gpu) ||
           (gpu_is_displaced(node, gpu) && gpu_is_named_by_uuid(names, gpu));
}

// Keeps a copy of the GPU's health record, so that `clear` can be undone if it turns out that
// another card is at this address.
static void prepare_to_undo_clear(struct gpu *gpu) {
    if (!gpu->before_clear && (gpu->before_clear = malloc(sizeof *gpu->before_clear)))
        *gpu->before_clear = gpu->health;
}

static void clear_gpu(struct node *node, struct gpu *gpu, bool force, struct moment now) {
    inventory_clear(gpu);
    health_clear(&gpu->health, force, node_uptime(node, now));
    schedule_reset(&gpu->schedule);
    schedule_restart_stale_timer(&gpu->schedule, &node->settings, now);
    schedule_round(node, gpu, ++node->last_ticket, LEVEL_QUICK, now);
}

void node_clear(struct node *node, const struct gpu_names *names, bool force, struct moment now) {
    node->last_change = now;
    FOR_EACH_GPU (gpu, node) {
        if (names->count > 0 && !card_is_selected(node, names, gpu))
            continue;
        if (gpu_is_named_by_unseen_slot(names, gpu))
            prepare_to_undo_clear(gpu);
        else
            free(TAKE(gpu->before_clear));
        clear_gpu(node, gpu, force, now);
    }
    if (names->count == 0) {
        node->lost_verdicts[0] = '\0';
        event_marks_clear(&node->marks, &node->findings, node_uptime(node, now));
        // `clear` dismisses the node's driver events, but not a shortage of cards. That lasts until
        // the cards return or gpus.expected is lowered.
        findings_close(&node->findings, FINDING_FATAL_EVENT, CLOSE_CLEAR);
        findings_close(&node->findings, FINDING_WARNING_EVENT, CLOSE_CLEAR);
        if (force)
            findings_end_retest(&node->findings, node->findings.needs_retest);
    }
    schedule_inspect_now(node);
}

void node_fail(struct node *node, const struct gpu_names *names, const char *reason,
               struct moment now) {
    node->last_change = now;
    FOR_EACH_GPU (gpu, node) {
        if (!card_is_selected(node, names, gpu))
            continue;
        health_report(&gpu->health, reason, gpu_is_named_by_unseen_slot(names, gpu), now);
        gpu_invalidate_pass(gpu);
    }
}
