#include "monitor/verdict.h"

DEFINE_NAMES(verdict_state_names, "failed", "unknown", "degraded", "untested", "healthy");
DEFINE_NAMES(verdict_reason_names, "wrong_result", "hung", "crashed", "driver_error", "missing",
             "hardware_error", "starting", "unconfirmed", "incomplete", "driver_unavailable",
             "stale", "unsupported", "permission_denied", "no_gpus", "intermittent", "advisory",
             "slow", "partial_coverage", "hardware_warning", "busy", "paused", "ok");
DEFINE_NAMES(verdict_action_names, "none", "watch", "reset", "reboot", "replace", "check_software");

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
