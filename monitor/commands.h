// What operators and schedulers can tell a node. Each takes the watched GPUs that `names` names,
// or all of them for an empty list.
#pragma once

#include "monitor/node.h"

// Returns the request's ticket.
int64_t node_request_rounds(struct node *node, const struct gpu_names *names, enum level level,
                            struct moment now);
bool node_has_answered(const struct node *node, const struct gpu_names *names, int64_t ticket);

bool gpu_is_held_by(const struct gpu *gpu, const char *owner);
// Returns -ENOSPC, and holds none, if one of them has too many owners; -ENODEV if none is known.
int node_hold(struct node *node, const struct gpu_names *names, const char *owner);
void node_release(struct node *node, const struct gpu_names *names, const char *owner);

// `duration` is UNKNOWN for a pause that lasts until schedule_resume.
void node_pause(struct node *node, int64_t duration, const char *reason, struct moment now);

// An empty list also takes in the cards that are only remembered.
void node_clear(struct node *node, const struct gpu_names *names, struct moment now);
