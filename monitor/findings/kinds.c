#include "monitor/findings/kinds.h"

#define NAME(id, name, ...) name,
DEFINE_NAMES(finding_kind_names, FINDING_KINDS(NAME));
DEFINE_NAMES(close_reason_names, CLOSE_REASONS(NAME));

// Defines each close reason's bare name as a bit, so that FINDING_KINDS can write CLEAR | REBOOT.
#define CLOSE_BIT(id, name) id = 1 << CLOSE_##id,
enum { CLOSE_REASONS(CLOSE_BIT) };

#define RULE(id, name, reason, rank, action, from_round, closed_by)                                \
    {REASON_##reason, rank, ACTION_##action, closed_by},
const struct kind_rule kind_rules[] = {FINDING_KINDS(RULE)};

bool kind_is_worse(enum finding_kind kind, enum finding_kind than) {
    const struct kind_rule *one = &kind_rules[kind], *other = &kind_rules[than];
    return one->reason == other->reason ? one->rank < other->rank
                                        : reason_is_worse(one->reason, other->reason);
}

enum finding_kind worst_kind(kind_set kinds) {
    enum finding_kind worst = (enum finding_kind)__builtin_ctz(kinds);
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if ((kinds & KIND_BIT(kind)) && kind_is_worse(kind, worst))
            worst = kind;
    return worst;
}
