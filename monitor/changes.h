// Puts what happens on the node into its log of changes, in the forms that the history and the hook
// give out. In each function, `gpu` is NULL for the node itself.
#pragma once

#include "monitor/node.h"

// A change of state, or a control command.
enum event_kind {
    EVENT_STATE,
    EVENT_HOLD,
    EVENT_RELEASE,
    EVENT_PAUSE,
    EVENT_RESUME,
    EVENT_CLEAR,
    EVENT_FAIL,
    EVENT_BURN, // one that passed
    EVENT_KIND_COUNT,
};

extern const struct names event_kind_names;

// Logs it with the published state. `message` is that state's, a hold's owner, or an operator's
// reason.
void changes_add_event(struct node *node, const struct gpu *gpu, enum event_kind kind,
                       const char *message, struct moment now);

// For a finding that has opened or closed.
void changes_add_finding(struct node *node, const struct gpu *gpu, const struct finding *finding,
                         struct moment now);

void changes_add_driver_event(struct node *node, const struct gpu *gpu,
                              const struct driver_event *event, struct moment now);

// Call it at each review, before the GPU's findings are announced. A GPU can also leave or rejoin
// service while no finding changes: it passes its retest, or its card is taken out, excluded or put
// back. The hook is told so as if the findings concerned had closed or opened.
void changes_check_service(struct node *node, struct gpu *gpu, struct moment now);

// The owners that hold the GPU, or any GPU of the node, as a new list.
json_t *owners_to_json(const struct node *node, const struct gpu *gpu);
