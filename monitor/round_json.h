// A round and the evidence of a strike as JSON, for the status document and the history. Each
// function returns a new reference, or NULL without memory.
#pragma once

#include "monitor/node.h"

// `strike` is the round's own, or NULL.
json_t *round_to_json(const struct round *round, const struct strike *strike);

// JSON's null for no strike.
json_t *evidence_to_json(const struct node *node, const struct gpu *gpu,
                         const struct strike *strike);

// {name: rate per second}, for the rates that were measured.
json_t *rates_to_json(const struct rate *rates, int32_t count, bool only_bytes);
