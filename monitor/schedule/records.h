// What `gpuvet run --record` and `gpuvet burn --record` bring: a failure, or a burn that passed.
#pragma once

#include "monitor/node.h"

struct recorded_work {
    struct gpu_identity gpu; // as the client saw it; an earlier release gives only `uuid`
    struct strike failure;   // has no message if the GPU passed
    double burn_seconds;     // that the burn was meant to last; 0 for a round
    enum compared_with comparison;
    enum probe_result results[PROBE_COUNT];
    struct gpu_names linked; // the cards with which its links passed, both ways
};

// The record of the card that did the work, which was at the address in `names`; NULL if unknown.
struct gpu *records_find_gpu(const struct node *node, const struct gpu_names *names,
                             const struct recorded_work *work);

// Adds a record for a card that no inspection can show yet, as in a pause, which counts once one
// does. Returns NULL if the node would know the card by now, or could never have it.
struct gpu *records_add_unseen_gpu(struct node *node, const struct recorded_work *work,
                                   struct moment now);

// Applies the work to the GPU, and says in `message` what it was, for the history.
void records_apply(struct node *node, struct gpu *gpu, const struct recorded_work *work,
                   struct moment now, char message[MESSAGE_SIZE]);
