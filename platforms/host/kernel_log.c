#include "platforms/host/kernel_log.h"

#include <string.h>
#include <systemd/sd-journal.h>
#include <time.h>

#include "platforms/host/files.h"

// A flood of kernel messages must not hold up the verdict, so the oldest may go unread.
enum { MAX_READING_SECONDS = 3, MAX_LINE_BYTES = 512 };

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

static struct card_events *find_card(struct kernel_log *log, const char *card) {
    for (int i = 0; i < log->card_count; i++)
        if (strcmp(log->cards[i].card, card) == 0)
            return &log->cards[i];
    return NULL;
}

static void keep_event(struct kernel_log *log, const char *card, const struct driver_event *event) {
    struct card_events *events = find_card(log, card);
    if (!events && log->card_count < MAX_GPUS) {
        events = &log->cards[log->card_count++];
        TEXT_SET(events->card, card);
    }
    if (events)
        telemetry_add_event(&events->telemetry, event);
}

static void read_entry(struct kernel_log *log, sd_journal *journal) {
    const void *field = NULL;
    size_t size = 0;
    if (sd_journal_get_data(journal, "MESSAGE", &field, &size) < 0)
        return;
    char line[MAX_LINE_BYTES], card[GPU_ID_SIZE];
    size = size < sizeof line ? size : sizeof line - 1;
    memcpy(line, field, size);
    line[size] = '\0';

    struct driver_event event;
    uint64_t at = 0;
    if (log->parse(line + strlen("MESSAGE="), card, &event) &&
        sd_journal_get_monotonic_usec(journal, &at, NULL) >= 0) {
        event.last_at = (int64_t)at;
        keep_event(log, card, &event);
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

void kernel_log_finish(struct kernel_log *log, struct inspection *inspection) {
    if (log->threaded)
        pthread_join(log->thread, NULL);
    else if (inspection->gpu_count > 0)
        read_journal(log);
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        const struct card_events *events = find_card(log, gpu->identity.card);
        for (int e = 0; events && e < events->telemetry.event_count; e++)
            telemetry_add_event(&gpu->telemetry, &events->telemetry.events[e]);
    }
}
