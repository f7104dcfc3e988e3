// What one run of the inspector amounts to, from its messages and the way that it ended.
#pragma once

#include "common/protocol.h"
#include "monitor/process_end.h"

enum survey_result {
    SURVEY_ANSWERED,
    SURVEY_HUNG,   // which is the driver's doing
    SURVEY_BROKEN, // which says nothing about the driver or its GPUs
};

struct survey {
    enum platform platform;
    enum survey_result result;
    struct driver_info driver;
    struct gpu_inspection *gpus;
    int32_t gpu_count;
    bool has_driver, has_end;
    struct end_message end;
};

// Returns -EBADMSG for a message that is out of place.
int survey_take_message(struct survey *survey, const struct message *message);

// Anything but a whole answer leaves no GPUs, and a driver that is unavailable.
void survey_take_end(struct survey *survey, const struct process_end *end);
void survey_fail(struct survey *survey, const char *format, ...) PRINTF_LIKE(2, 3);

void survey_release(struct survey *survey);
