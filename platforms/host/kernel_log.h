// What a driver has logged about its GPUs since boot, read from the journal.
// Without a journal, or the right to read it, there are no events.
#pragma once

#include <pthread.h>

#include "platforms/host/inspection.h"

// If `line` reports an event, gives the PCI device and all of the event but its time.
typedef bool kernel_line_parser(const char *line, char card[GPU_ID_SIZE],
                                struct driver_event *event);

struct kernel_log {
    kernel_line_parser *parse;
    pthread_t thread;
    bool threaded;
    struct card_events {
        char card[GPU_ID_SIZE];
        struct telemetry telemetry;
    } cards[MAX_GPUS];
    int card_count;
};

// Reads ahead, for a caller that has other things to wait for. `parse` must be set.
void kernel_log_start(struct kernel_log *log);

// Reads, or waits for the reading to end, and gives each GPU the events of its card.
void kernel_log_finish(struct kernel_log *log, struct inspection *inspection);
