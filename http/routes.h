// Maps each path to its answer, and caches the answers that are made from the status document.
#pragma once

#include "http/api.h"
#include "http/connections.h"

enum view { VIEW_HEALTH, VIEW_METRICS, VIEW_STATUS, VIEW_VERDICTS, VIEW_COUNT };

struct routes {
    struct http_handlers handlers;
    json_t *document; // referenced, so that a newer one always has another address
    struct MHD_Response *views[VIEW_COUNT]; // of `document`, each made when first asked for
};

// An endpoint's handler; `context` is the routes.
void routes_handle(void *context, struct http_request *request);
void routes_drop_views(struct routes *routes);
