#include "monitor/schedule/state.h"

enum { INTERVALS_TO_STALE = 3 };

void schedule_init(struct schedule_state *schedule, const struct settings *settings,
                   struct moment now) {
    schedule->last_full = now.steady;
    schedule->skip_reason.reason = REASON_OK;
    schedule_restart_stale_timer(schedule, settings, now);
}

void schedule_restore(struct schedule_state *schedule, const struct settings *settings,
                      bool rebooted, struct moment now) {
    schedule->stale_at_restore = schedule->stale_at <= now.steady;
    schedule->skip_reason.reason = REASON_OK;
    schedule_restart_stale_timer(schedule, settings, now);
    if (rebooted)
        schedule->holds.count = 0;
}

void schedule_restart_stale_timer(struct schedule_state *schedule, const struct settings *settings,
                                  struct moment now) {
    schedule->stale_at =
        time_after(time_after(now.steady, settings->start_timeout), settings->timeout);
    for (int i = 0; i < INTERVALS_TO_STALE; i++)
        schedule->stale_at = time_after(schedule->stale_at, settings->interval);
}

void schedule_reset(struct schedule_state *schedule) {
    schedule->probed_or_skipped = false;
    schedule->discard_round = true;
    schedule->skip_reason.reason = REASON_OK;
    schedule->ticks_to_skip = 0;
    schedule->aborts_in_a_row = 0;
}

void schedule_inherit(struct schedule_state *successor, const struct schedule_state *old,
                      bool with_retries) {
    holds_add_all(&successor->holds, &old->holds);
    if (with_retries)
        successor->retries = old->retries;
}

bool schedule_has_request(const struct schedule_state *schedule) {
    return schedule->tickets.waiting || schedule->tickets.serving;
}

enum level schedule_requested_level(const struct schedule_state *schedule) {
    return schedule->tickets.full > schedule->tickets.answered ? LEVEL_FULL : LEVEL_QUICK;
}

int64_t schedule_request_deadline(const struct schedule_state *schedule, int64_t timeout) {
    return schedule_has_request(schedule) ? time_after(schedule->tickets.waiting_since, timeout)
                                          : NEVER;
}

void schedule_request(struct schedule_state *schedule, int64_t ticket, enum level level,
                      struct moment now) {
    struct tickets *tickets = &schedule->tickets;
    if (!schedule_has_request(schedule))
        tickets->waiting_since = now.steady;
    if (level == LEVEL_FULL)
        tickets->full = ticket;
    tickets->waiting = ticket;
}

void schedule_assign_requests(struct schedule_state *schedule, int64_t latest) {
    struct tickets *tickets = &schedule->tickets;
    tickets->serving = max64(tickets->serving, min64(tickets->waiting, latest));
    if (tickets->waiting <= latest)
        tickets->waiting = 0;
}

void schedule_complete_requests(struct schedule_state *schedule, bool probed, struct moment now) {
    struct tickets *tickets = &schedule->tickets;
    if (tickets->serving == 0)
        return;
    tickets->answered = tickets->serving;
    if (probed)
        tickets->probed = tickets->serving;
    tickets->serving = 0;
    tickets->waiting_since = now.steady;
}

bool schedule_is_retrying(const struct schedule_state *schedule) {
    return schedule->retries.left > 0 && !schedule->retries.advisory &&
           (schedule->due || schedule->tickets.waiting || schedule->phase != PHASE_IDLE);
}
