// The node's changes, in order, until the history and the hook have each dealt with them. The log
// is stored in the same write as the verdicts, and a change is passed on only after that write. So
// after a kill, a change has either happened and is still here, or has not happened at all.
#pragma once

#include "monitor/clock.h"

// What waits for the disk is let through after this long, so that a stalled disk stops nothing.
#define SAVE_TIMEOUT SECOND

enum { MAX_UNDELIVERED_CHANGES = 1024 };

enum follower { FOLLOWER_HISTORY, FOLLOWER_HOOK, FOLLOWER_COUNT };

// X(id, stored name, for the history, for the hook). A `service` change says that a GPU has left or
// returned to service though no finding opened or closed; the history has that as a state.
#define CHANGE_TYPES(X)                                                                            \
    X(EVENT, "event", true, false)                                                                 \
    X(DRIVER_EVENT, "driver_event", true, false)                                                   \
    X(FINDING, "finding", true, true)                                                              \
    X(SERVICE, "service", false, true)

enum change_type {
#define X(id, ...) CHANGE_OF_##id,
    CHANGE_TYPES(X)
#undef X
};

struct logged_change {
    struct logged_change *next;
    int64_t id;
    enum change_type type;
    int64_t revision; // the node's first revision that has it; NEVER until the next review
    int64_t save_deadline;
    char text[]; // a JSON object: "id", "type", "wall", "steady", and the members that were given
};

// All zero is a log that is empty, and that takes no changes.
struct change_log {
    bool is_open;
    struct logged_change *first, *last;
    int64_t last_id;
    int64_t ready_id;                     // changes up to this one may be passed on
    int64_t delivered_id[FOLLOWER_COUNT]; // each has dealt with the changes up to this one
};

// Call it after change_log_restore. Ids go on from the stored ones or from the wall clock,
// whichever is higher, so that they do not repeat even if nothing could be stored.
void change_log_open(struct change_log *log, struct moment now);
void change_log_release(struct change_log *log);

// Takes the reference to `members`.
void change_log_add(struct change_log *log, enum change_type type, json_t *members,
                    struct moment now);

// At the end of a review: the new changes are part of `revision`, and are ready once it is saved,
// or at `save_deadline`. Those whose deadline has come are made ready now.
void change_log_end_review(struct change_log *log, int64_t revision, int64_t save_deadline,
                           struct moment now);
void change_log_mark_saved(struct change_log *log, int64_t revision);
// The deadline of the oldest change that is not ready, or NEVER.
int64_t change_log_next_deadline(const struct change_log *log);

// The first change after `after_id` that is ready and is for that follower, or NULL.
const struct logged_change *change_log_next(const struct change_log *log, enum follower follower,
                                            int64_t after_id);
void change_log_mark_delivered(struct change_log *log, enum follower follower, int64_t id);
int32_t change_log_count_undelivered(const struct change_log *log, enum follower follower);

// Forgets what has been delivered. If more than MAX_UNDELIVERED_CHANGES ready ones remain, it drops
// the oldest, those for the hook last. Returns how many the hook has lost.
int32_t change_log_trim(struct change_log *log);

// Adds the log as the last members of a JSON object, whose text it takes. NULL without memory.
char *change_log_add_to_object(const struct change_log *log, char *object);

// Fills an empty log from such an object, which may lack the members. Returns -EBADMSG for damage.
int change_log_restore(struct change_log *log, const json_t *stored);
