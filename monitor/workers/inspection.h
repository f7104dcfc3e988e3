// The result of one run of the inspector, built from its messages and the way that it ended.
#pragma once

#include "common/protocol.h"
#include "monitor/workers/process_end.h"

enum inspection_result {
    INSPECTION_ANSWERED,
    INSPECTION_HUNG,   // taken to be the driver's fault
    INSPECTION_BROKEN, // the inspector itself failed, which says nothing about the driver or its
                       // GPUs
};

struct inspection {
    enum platform platform;
    enum inspection_result result;
    struct driver_info driver;
    struct gpu_inspection *gpus;
    int32_t gpu_count;
    int64_t age; // how long the answer may have waited unread, while we were stopped
    bool has_driver, has_end;
    struct end_message end;
};

// Returns -EBADMSG for a message that is out of place.
int inspection_add_message(struct inspection *inspection, const struct message *message);

// Without a complete answer, the inspection lists no GPUs and reports the driver as unavailable.
void inspection_finish(struct inspection *inspection, const struct process_end *end);
void inspection_fail(struct inspection *inspection, const char *format, ...) PRINTF_LIKE(2, 3);

void inspection_release(struct inspection *inspection);
