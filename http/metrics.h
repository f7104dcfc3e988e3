// The status document in Prometheus's text format. What is not known has no series.
#pragma once

#include <jansson.h>

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

// To be freed; NULL without memory.
char *metrics_render(const json_t *document);
