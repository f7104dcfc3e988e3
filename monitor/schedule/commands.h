// The commands that operators and job schedulers give a node. Each acts on the watched GPUs that
// `names` names, or all of them for an empty list.
#pragma once

#include "monitor/node.h"

// Returns the request's ticket.
int64_t node_request_rounds(struct node *node, const struct gpu_names *names, enum level level,
                            struct moment now);
bool node_request_is_complete(const struct node *node, const struct gpu_names *names,
                              int64_t ticket, enum level level);

// For a command that must know which card is where. The ticket is for node_awaits_inspection, which
// is false once that inspection has ended, or if none can run.
int64_t node_request_inspection(struct node *node);
bool node_awaits_inspection(const struct node *node, int64_t ticket);

// Whether a name means whichever card is in a slot that has not been seen since a pause or a start.
bool gpu_is_named_by_unseen_slot(const struct gpu_names *names, const struct gpu *gpu);

// For a job that is about to start: requests a round on each of its GPUs that has retries
// left or may be hung.
void node_request_pending_retries(struct node *node, const struct gpu_names *names,
                                  struct moment now);
// Whether such a round is under way, or a quick one that began before `asked_at`.
bool node_has_verdict_pending(const struct node *node, const struct gpu_names *names,
                              int64_t asked_at);

// These two also act on excluded GPUs and, with an empty list, on GPUs that are found later.
// Returns -ENOSPC if one of them has too many owners, but holds the others.
int node_hold(struct node *node, const struct gpu_names *names, const char *owner,
              struct moment now);
void node_release(struct node *node, const struct gpu_names *names, const char *owner);

// `duration` is UNKNOWN for a pause that lasts until schedule_resume.
void node_pause(struct node *node, int64_t duration, const char *reason, struct moment now);

// Whom the next two act on: the watched GPUs that are named, and missing cards named by UUID.
bool card_is_selected(const struct node *node, const struct gpu_names *names,
                      const struct gpu *gpu);

// An empty list also clears the node's own findings, and cards that have been removed from it.
// `force` waives the retests.
void node_clear(struct node *node, const struct gpu_names *names, bool force, struct moment now);

// Fails GPUs on an operator's word, with the finding `reported`.
void node_fail(struct node *node, const struct gpu_names *names, const char *reason,
               struct moment now);
