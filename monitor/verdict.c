#include "monitor/verdict.h"

DEFINE_NAMES(verdict_state_names, "failed", "unknown", "degraded", "untested", "healthy");
DEFINE_NAMES(verdict_reason_names, "wrong_result", "hung", "crashed", "driver_error", "missing",
             "hardware_error", "reported", "starting", "unconfirmed", "incomplete",
             "driver_unavailable", "stale", "unsupported", "permission_denied", "no_gpus",
             "intermittent", "advisory", "slow", "partial_coverage", "hardware_warning", "busy",
             "paused", "ok");
DEFINE_NAMES(verdict_action_names, "none", "watch", "check_software", "reset", "reboot", "replace");

enum state reason_state(enum reason reason) {
    return reason < REASON_STARTING       ? STATE_FAILED
           : reason < REASON_INTERMITTENT ? STATE_UNKNOWN
           : reason < REASON_BUSY         ? STATE_DEGRADED
           : reason < REASON_OK           ? STATE_UNTESTED
                                          : STATE_HEALTHY;
}

bool verdict_set(struct verdict *verdict, enum reason reason, enum action action,
                 const char *format, ...) {
    verdict->reason = reason;
    verdict->action = action;
    va_list values;
    va_start(values, format);
    text_vformat(verdict->message, sizeof verdict->message, format, values);
    va_end(values);
    return true;
}

void tally_add(struct tally *tally, enum reason reason, enum action action) {
    tally->mixed |= tally->count > 0 && (!tally->by_reason[reason] || action != tally->action);
    tally->count++;
    tally->by_reason[reason]++;
    tally->action = stronger_action(tally->action, action);
}

void tally_describe(const struct tally *tally, char text[MESSAGE_SIZE]) {
    text[0] = '\0';
    for (int reason = 0; reason <= REASON_OK; reason++) {
        const int count = tally->by_reason[reason];
        if (count > 0 && tally->mixed)
            text_append(text, MESSAGE_SIZE, "%s %d %s", *text ? "," : "; in all", count,
                        name_of(&verdict_reason_names, reason));
    }
    if (*text && tally->action != ACTION_NONE)
        text_append(text, MESSAGE_SIZE, "; gravest remedy: %s",
                    name_of(&verdict_action_names, (int)tally->action));
}
