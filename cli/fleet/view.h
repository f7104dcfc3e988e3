// The text of `gpuvet fleet`, from its JSON document.
#pragma once

#include <jansson.h>

void view_fleet(const json_t *fleet);
