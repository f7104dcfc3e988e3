// The plans and references of the next check, made on a thread while the job goes on.
#pragma once

#include <pthread.h>

#include "probes/harness/round.h"

struct references {
    const struct device *device;
    struct probe_request request; // its seed and probes
    struct plan plans[PROBE_COUNT];
    pthread_t thread;
    bool threaded, ready;
};

// Starts on a round of `probes` with a fresh seed, in place of the last one.
void references_start(struct references *references, const struct device *device, probe_set probes);

// Waits until they are ready. Returns false if the host is out of memory.
bool references_wait(struct references *references);

void references_clear(struct references *references);
