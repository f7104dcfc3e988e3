// What the kernel has logged about GPUs since boot, read from the journal.
// Without a journal, or the right to read it, there are no events.
#pragma once

#include <pthread.h>

#include "platforms/host/inspection.h"

// For a line about one GPU that does not say which.
#define UNNAMED_DEVICE "?"

// The names of the events that say why a driver does not offer a GPU: by design, or by a fault.
#define EVENT_DECLINED "declined"
#define EVENT_INIT_FAILED "init failed"

struct logged_event {
    // A PCI address; one without its function, as "0000:05:00."; a model's ids, as "1002:67df";
    // UNNAMED_DEVICE; or empty for the node.
    char device[GPU_ID_SIZE];
    struct driver_event event; // all but its time
    bool supersedes;           // it cancels earlier events of the same name
};

// Returns whether `line` reports an event.
typedef bool kernel_line_parser(const char *line, struct logged_event *logged);

struct kernel_log {
    kernel_line_parser *parse; // for the vendor's lines; PCIe errors are always parsed
    pthread_t thread;
    bool threaded, complete, saw_any;
    struct device_events {
        char device[GPU_ID_SIZE];
        struct driver_event events[MAX_DRIVER_EVENTS];
        int32_t event_count;
        char superseded[GPU_NAME_SIZE]; // the name whose earlier events no longer count
    } devices[2 * MAX_GPUS];
    int device_count;
};

// Starts reading the journal on a background thread. Set `parse` first.
void kernel_log_start(struct kernel_log *log);

// The next two wait for the background thread, or read the journal now if there is none.

// The event of this name that was logged for exactly this `device`, or NULL.
const struct driver_event *kernel_log_find(struct kernel_log *log, const char *device,
                                           const char *name);

// Each GPU gets the events of its card and of the PCIe ports above it, and the driver gets those of
// the whole node.
void kernel_log_finish(struct kernel_log *log, const char *sysfs,
                       struct platform_inspection *inspection);

// A kind of log line, matched with fnmatch. Other kernel messages quote user-chosen process names
// of up to 15 bytes, so a pattern must match from the line's start or be longer than that.
struct line_kind {
    const char *pattern;
    const char *name; // NULL for a line that is no event, though a later pattern would match it
    enum severity severity;
    enum action action;
};

// Fills `event` from the first of `kinds` that `text` is, if any.
bool line_classify(const char *text, const struct line_kind *kinds, size_t count,
                   struct driver_event *event);

// Splits "driver 0000:05:00.0: text", as the kernel writes about a PCI device. Returns the text,
// or NULL for any other line.
const char *line_split_device(const char *line, char device[GPU_ID_SIZE]);
