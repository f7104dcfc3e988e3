#include "platforms/host/kernel_log.h"

#include <fnmatch.h>
#include <string.h>
#include <systemd/sd-journal.h>
#include <time.h>

#include "platforms/host/aer.h"
#include "platforms/host/pci.h"

// A flood of kernel messages must not hold up the verdict, so the oldest may go unread.
enum { MAX_READING_SECONDS = 3, MAX_LINE_BYTES = 512 };

bool line_classify(const char *text, const struct line_kind *kinds, size_t count,
                   struct driver_event *event) {
    const struct line_kind *kind = kinds;
    while (kind < kinds + count && fnmatch(kind->pattern, text, 0) != 0)
        kind++;
    if (kind == kinds + count || !kind->name)
        return false;
    *event = (struct driver_event){.severity = kind->severity, .count = 1, .action = kind->action};
    TEXT_SET(event->name, kind->name);
    TEXT_SET(event->text, text);
    return true;
}

const char *line_split_device(const char *line, char device[GPU_ID_SIZE]) {
    const char *address = line + strcspn(line, " ");
    address += *address == ' ';
    const size_t length = strspn(address, "0123456789abcdef:.");
    if (length <= strlen("0000:05:00.0") || length > GPU_ID_SIZE ||
        !text_after(address + length - 1, ": ") || address[length - 3] != '.')
        return NULL;
    text_format(device, GPU_ID_SIZE, "%.*s", (int)length - 1, address);
    return address + length + 1;
}

static int open_this_boot(sd_journal **journal) {
    const char *root = host_root();
    // Not SD_JOURNAL_LOCAL_ONLY: a container has another machine id than the journal mounted in it.
    int error = root[0] ? sd_journal_open_directory(journal, root, SD_JOURNAL_OS_ROOT)
                        : sd_journal_open(journal, SD_JOURNAL_SYSTEM);
    sd_id128_t boot;
    if (error < 0 || (error = sd_id128_get_boot(&boot)) < 0)
        return error;
    char this_boot[64];
    TEXT_FORMAT(this_boot, "_BOOT_ID=" SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(boot));
    // Only journald sets fields that start with an underscore, so no user can forge an event.
    if ((error = sd_journal_add_match(*journal, this_boot, 0)) < 0 ||
        (error = sd_journal_add_match(*journal, "_TRANSPORT=kernel", 0)) < 0)
        return error;
    return sd_journal_seek_tail(*journal);
}

// NULL if the log has room for no more devices.
static struct device_events *events_of(struct kernel_log *log, const char *device) {
    for (int i = 0; i < log->device_count; i++)
        if (strcmp(log->devices[i].device, device) == 0)
            return &log->devices[i];
    if (log->device_count == ARRAY_SIZE(log->devices))
        return NULL;
    TEXT_SET(log->devices[log->device_count].device, device);
    return &log->devices[log->device_count++];
}

// The journal is read newest first, so an event that supersedes others is seen before them.
static void keep_event(struct kernel_log *log, const struct logged_event *logged) {
    struct device_events *known = events_of(log, logged->device);
    if (!known || strcmp(known->superseded, logged->event.name) == 0)
        return;
    events_add(known->events, &known->event_count, &logged->event);
    if (logged->supersedes)
        TEXT_SET(known->superseded, logged->event.name);
}

static void read_entry(struct kernel_log *log, sd_journal *journal) {
    log->saw_any = true;
    const void *field = NULL;
    size_t size = 0;
    if (sd_journal_get_data(journal, "MESSAGE", &field, &size) < 0)
        return;
    char line[MAX_LINE_BYTES];
    size = size < sizeof line ? size : sizeof line - 1;
    memcpy(line, field, size);
    line[size] = '\0';

    const char *message = line + strlen("MESSAGE=");
    struct logged_event logged = {.supersedes = false};
    uint64_t at = 0;
    if ((log->parse(message, &logged) || aer_parse(message, &logged)) &&
        sd_journal_get_monotonic_usec(journal, &at, NULL) >= 0) {
        logged.event.last_at = (int64_t)at;
        keep_event(log, &logged);
    }
}

static time_t seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

static void *read_journal(void *log) {
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    const time_t deadline = seconds_now() + MAX_READING_SECONDS;
    if (open_this_boot(&journal) >= 0)
        while (sd_journal_previous(journal) > 0) {
            read_entry(log, journal);
            if (seconds_now() > deadline)
                break;
        }
    return NULL;
}

void kernel_log_start(struct kernel_log *log) {
    log->threaded = pthread_create(&log->thread, NULL, read_journal, log) == 0;
}

static void await_journal(struct kernel_log *log) {
    if (log->threaded)
        pthread_join(log->thread, NULL);
    else if (!log->complete)
        read_journal(log);
    log->threaded = false;
    log->complete = true;
}

const struct driver_event *kernel_log_find(struct kernel_log *log, const char *device,
                                           const char *name) {
    await_journal(log);
    for (int i = 0; i < log->device_count; i++)
        if (strcmp(log->devices[i].device, device) == 0)
            return events_find(log->devices[i].events, log->devices[i].event_count, name);
    return NULL;
}

static void copy_events(const struct device_events *from, struct driver_event *events,
                        int32_t *count) {
    for (int i = 0; i < from->event_count; i++)
        events_add(events, count, &from->events[i]);
}

void kernel_log_finish(struct kernel_log *log, const char *sysfs,
                       struct platform_inspection *inspection) {
    if (log->threaded || inspection->gpu_count > 0)
        await_journal(log);
    inspection->driver.journal_unread = inspection->gpu_count > 0 && !log->saw_any;
    for (int d = 0; d < log->device_count; d++) {
        const struct device_events *from = &log->devices[d];
        if (!from->device[0]) {
            copy_events(from, inspection->driver.events, &inspection->driver.event_count);
            continue;
        }
        for (int i = 0; i < inspection->gpu_count; i++) {
            struct gpu_inspection *gpu = &inspection->gpus[i];
            if (text_after(gpu->identity.card, from->device) ||
                pci_is_below(sysfs, gpu->identity.card, from->device))
                copy_events(from, gpu->telemetry.events, &gpu->telemetry.event_count);
        }
    }
}
