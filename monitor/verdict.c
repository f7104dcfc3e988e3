#include "monitor/verdict.h"

DEFINE_NAMES(verdict_state_names, "failed", "unknown", "degraded", "untested", "healthy");

#define NAME(id, name, state, rank) name,
DEFINE_NAMES(verdict_reason_names, REASONS(NAME));

static const struct {
    enum state state;
    int rank;
} reasons[] = {
#define X(id, name, state, rank) {STATE_##state, rank},
    REASONS(X)
#undef X
};

enum state reason_state(enum reason reason) {
    return reasons[reason].state;
}

bool reason_is_worse(enum reason reason, enum reason than) {
    return reasons[reason].state == reasons[than].state
               ? reasons[reason].rank < reasons[than].rank
               : reasons[reason].state < reasons[than].state;
}

bool verdict_set(struct verdict *verdict, enum reason reason, enum action action,
                 const char *format, ...) {
    verdict->reason = reason;
    verdict->action = action;
    TEXT_FORMAT_VARARGS(verdict->message, sizeof verdict->message, format);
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
    for (int reason = 0; reason < REASON_COUNT; reason++) {
        const int count = tally->by_reason[reason];
        if (count > 0 && tally->mixed)
            text_append(text, MESSAGE_SIZE, "%s %d %s", *text ? "," : "; in all", count,
                        name_of(&verdict_reason_names, reason));
    }
    if (*text && tally->action != ACTION_NONE)
        text_append(text, MESSAGE_SIZE, "; strongest action: %s",
                    name_of(&verdict_action_names, (int)tally->action));
}
