// Keeps the verdicts on disk from a thread of its own, so that slow or failing storage stalls
// nothing.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/node.h"

struct store;

// Locks the state folder, and fills `node` from what is stored there. It fails if
// another daemon has the lock; other errors become the node's storage problem. `on_saved`
// is called on the loop after each write. Logs its own failures.
int store_new(sd_event *loop, struct node *node, void (*on_saved)(void *context), void *context,
              struct store **store);
// Waits a bounded time for the last write.
void store_free(struct store *store);

// Writes the node's verdicts if they have changed.
void store_save(struct store *store);

// The node's last revision whose write has finished, whether or not it succeeded.
int64_t store_saved_revision(const struct store *store);

// Why that revision is not on disk, or NULL if it is.
const char *store_explain_unsaved(const struct store *store, int64_t revision);
