// The status document, and the parts of it that history keeps. Each returns a new reference, or
// NULL without memory.
#pragma once

#include "monitor/round_json.h"

json_t *status_to_json(const struct node *node, struct moment now);

// The same without verdicts and rounds.
json_t *inventory_to_json(const struct node *node, struct moment now);

// With "fresh" on each GPU that `names` names: whether it was probed for the request `ticket`.
json_t *status_for_ticket(const struct node *node, const struct gpu_names *names, int64_t ticket,
                          enum level level, struct moment now);

// A finding as it opens or closes, so "ends_at" is null. `gpu` is NULL for one of the node itself.
json_t *finding_to_json(const struct node *node, const struct gpu *gpu,
                        const struct finding *finding);

// {"state", "reason", "message", "action"}
json_t *verdict_to_json(const struct verdict *verdict);
