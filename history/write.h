// Writes entries to the history's tables, and deletes those that are too old or too many.
#pragma once

#include "history/entry.h"
#include "history/sql.h"

// For each GPU. Past it, the name with the most entries loses its oldest.
enum { MAX_DRIVER_EVENTS_KEPT = 2000 };

// In one transaction, migrates the file if it is old, adds `entries`, and deletes rows more than
// `retention` older than the first.
void history_write(struct sql *sql, const struct history_entries *entries, int64_t retention);
