// What the daemon's verdicts mean for Kubernetes: which cards must be kept from new pods.
#pragma once

#include "common/gpu.h"
#include "common/json.h"

// A scale, worst first. Doubt neither takes anything out of service nor puts it back.
enum fitness { FITNESS_FAILED, FITNESS_DOUBT, FITNESS_GOOD };

struct card_fitness {
    char address[GPU_ID_SIZE];
    enum fitness fitness; // of its worst partition
};

// Plain data, with its unused bytes zeroed, so that two can be compared with memcmp.
struct assessment {
    struct card_fitness cards[MAX_GPUS];
    int32_t count;
    enum fitness unlisted; // of any card that is not in `cards`
    enum fitness node;     // by the node's own findings
    enum fitness worst;
    char message[MESSAGE_SIZE]; // about the worst; empty if that is good
};

// `status` is a status document, or NULL if there is none. `was_failed` says that the node already
// carries the condition GPUFailed.
void assess(const json_t *status, bool was_failed, struct assessment *assessment);

bool any_driver_is_ready(const json_t *status);

enum fitness assessment_of_card(const struct assessment *assessment, const char *address);
bool assessment_has_card(const struct assessment *assessment, const char *address);
