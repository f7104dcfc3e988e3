// Tracks which card is in which slot, and records each change of card, driver or firmware.
#pragma once

#include "history/entry.h"
#include "history/sql.h"

struct change {
    enum change_kind kind;
    const char *message;
    const char *from, *to; // each may be NULL
    json_t *details;       // more members for the entry, or NULL
};

void change_write(struct sql *sql, int64_t gpu, int64_t at, const struct change *change);

// Returns the GPU's key in the table `gpus`, adding it if it is new. Only its id and UUID are used.
int64_t cards_find_key(struct sql *sql, const struct gpu_identity *gpu);

// The same, but also stores the rest of its identity. Changes are recorded only for
// a GPU that `is_present`, since the identity of any other is out of date.
int64_t cards_update(struct sql *sql, const struct gpu_identity *gpu, bool is_present, int64_t at);

// The GPU's last error counts up to that time, as a new reference, or NULL.
json_t *cards_find_counts(struct sql *sql, int64_t gpu, int64_t until);

// Says what was wrong with the card `uuid` when it left its slot at that time. Returns false if
// nothing had been.
bool cards_explain_removal(struct sql *sql, const char *uuid, int64_t at,
                           char text[2 * MESSAGE_SIZE]);
