// The part of a node that survives a restart, as JSON.
#pragma once

#include "monitor/node.h"

// The caller frees it. NULL if out of memory.
char *stored_format(const struct node *node);

// Takes the last passes and the log of changes out of such a text, for a disk that is full.
void stored_cut_to_essentials(char *text);

// Fills a new node from this format or an earlier one, and applies a reboot if there has been one.
// `now` is by this boot's own clock, which `node->booted_at` then relates to the stored times.
// Returns -EBADMSG for damage, and leaves the node as it was.
int stored_restore(struct node *node, const char *text, struct moment now);
