#include "monitor/findings/recovery.h"

#include <string.h>

int64_t recovery_period(enum finding_kind kind) {
    if (kind_is_closed_by(kind, CLOSE_TEN_GOOD_MINUTES))
        return 10 * MINUTE;
    return kind_is_closed_by(kind, CLOSE_QUIET_DAY) ? DAY : NEVER;
}

int64_t recovery_time_left(const struct finding *finding, struct moment now) {
    const int64_t period = recovery_period(finding->kind);
    if (finding->good_since == UNKNOWN || finding->escalated || period == NEVER)
        return UNKNOWN;
    return max64(time_after(finding->good_since, period) - now.steady, 0);
}

// Rewrites the message's verbs in the past tense. It cannot be formatted afresh, because the bad
// reading is kept nowhere else.
static void message_to_past_tense(char message[MESSAGE_SIZE]) {
    static const struct {
        const char *present, *past;
    } verbs[] = {
        {" is ", " was "}, {" are ", " were "}, {" uses ", " used "}, {" will be ", " was to be "}};
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        for (char *verb; (verb = strstr(message, verbs[i].present));) {
            char rest[MESSAGE_SIZE];
            TEXT_SET(rest, verb + strlen(verbs[i].present));
            *verb = '\0';
            text_append(message, MESSAGE_SIZE, "%s%s", verbs[i].past, rest);
        }
}

void recovery_note_good_readings(struct findings *findings, struct finding *finding,
                                 struct moment now) {
    if (finding->good_since == UNKNOWN)
        finding->good_since = now.steady;
    const int64_t period = recovery_period(finding->kind);
    if (period != NEVER) {
        finding->action = ACTION_WATCH;
        message_to_past_tense(finding->message);
    }
    // Try each reason for closing that applies by now. findings_close ignores any that does not
    // suit this kind of problem.
    findings_close(findings, finding->kind, CLOSE_DRIVER_RECOVERED);
    if (now.steady - finding->good_since >= period) {
        findings_close(findings, finding->kind, CLOSE_TEN_GOOD_MINUTES);
        findings_close(findings, finding->kind, CLOSE_QUIET_DAY);
    }
}
