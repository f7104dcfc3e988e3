// Reading the status document. It may come from another version, so any field may be absent.
#pragma once

#include "common/json.h"
#include "monitor/settings.h"
#include "monitor/verdict.h"

static inline bool is_worse(enum state state, enum state than) {
    return state < than;
}

// STATE_UNKNOWN if the object has no state.
enum state state_of(const json_t *object);

// Whether `gpu` is among `names`. No names at all stand for every GPU.
bool gpu_is_named(const json_t *gpu, const struct gpu_names *names);

// The first of `names` that no GPU in `status` has, or NULL.
const char *status_find_unknown_gpu(const json_t *status, const struct gpu_names *names);

// A key that sorts GPUs worst first, in the document's own order. `state` is the GPU's.
int64_t gpu_rank(const json_t *gpu, enum state state);

// Drops the GPUs not named, and gives the node the verdict and advice of those that are left. If no
// GPU has one of the names, logs that and returns false.
bool status_narrow(json_t *status, const struct gpu_names *names);

// tally_add, for a reason and an action that are given by name.
void tally_add_words(struct tally *tally, const char *reason, const char *action);

// The exit status of `run` and `status`, which is also that of a Nagios plugin.
int state_exit_status(enum state state);
