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

#define FOR_EACH_LEVEL(each, schedule)                                                             \
    for (struct tickets * (each) = (schedule)->tickets;                                            \
         (each) < (schedule)->tickets + LEVEL_COUNT; (each)++)

static bool is_open(const struct tickets *tickets) {
    return tickets->waiting || tickets->serving;
}

bool schedule_has_request(const struct schedule_state *schedule) {
    return is_open(&schedule->tickets[LEVEL_QUICK]) || is_open(&schedule->tickets[LEVEL_FULL]);
}

bool schedule_has_waiting_request(const struct schedule_state *schedule) {
    return schedule->tickets[LEVEL_QUICK].waiting || schedule->tickets[LEVEL_FULL].waiting;
}

bool schedule_would_delay_request(const struct schedule_state *schedule, enum level level) {
    return level == LEVEL_FULL && schedule->tickets[LEVEL_QUICK].waiting;
}

enum level schedule_requested_level(const struct schedule_state *schedule) {
    return is_open(&schedule->tickets[LEVEL_FULL]) &&
                   !schedule_would_delay_request(schedule, LEVEL_FULL)
               ? LEVEL_FULL
               : LEVEL_QUICK;
}

int64_t schedule_request_deadline(const struct schedule_state *schedule, int64_t timeout) {
    const struct tickets *quick = &schedule->tickets[LEVEL_QUICK];
    return is_open(quick) ? time_after(quick->waiting_since, timeout) : NEVER;
}

void schedule_request(struct schedule_state *schedule, int64_t ticket, enum level level,
                      struct moment now) {
    struct tickets *tickets = &schedule->tickets[level];
    if (!is_open(tickets))
        tickets->waiting_since = now.steady;
    tickets->waiting = ticket;
}

void schedule_assign_requests(struct schedule_state *schedule, int64_t latest, enum level level) {
    for (struct tickets *each = schedule->tickets; each <= &schedule->tickets[level]; each++) {
        each->serving = max64(each->serving, min64(each->waiting, latest));
        if (each->waiting <= latest)
            each->waiting = 0;
    }
}

void schedule_requeue_requests(struct schedule_state *schedule) {
    FOR_EACH_LEVEL (tickets, schedule) {
        tickets->waiting = max64(tickets->waiting, tickets->serving);
        tickets->serving = 0;
    }
}

void schedule_drop_requests(struct schedule_state *schedule) {
    FOR_EACH_LEVEL (tickets, schedule)
        tickets->waiting = tickets->serving = 0;
}

void schedule_complete_requests(struct schedule_state *schedule, bool probed, struct moment now) {
    FOR_EACH_LEVEL (tickets, schedule) {
        if (tickets->serving == 0)
            continue;
        tickets->answered = tickets->serving;
        if (probed)
            tickets->probed = tickets->serving;
        tickets->serving = 0;
        tickets->waiting_since = now.steady;
    }
}
