// One entry for the history, as it waits in memory to be written. docs/history.md lists what is
// served of each kind.
#pragma once

#include <sys/queue.h>

#include "common/gpu.h"
#include "monitor/clock.h"
#include "monitor/verdict.h"
#include "monitor/workers/probing.h"

// In µs. The kernel stamps its messages with a coarser clock, so an event that a job caused can
// seem to precede the job's hold by this much.
enum { EVENT_CLOCK_SLACK = 20000 };

enum entry_kind {
    ENTRY_ROUND,
    ENTRY_EVENT,
    ENTRY_FINDING,
    ENTRY_DRIVER_EVENT,
    ENTRY_SNAPSHOT, // a GPU's identity and error counts, from an inspection
    ENTRY_START,
    ENTRY_STOP,
    ENTRY_KIND_COUNT,
};

// A change of state, or a control command.
enum event_kind {
    EVENT_STATE,
    EVENT_HOLD,
    EVENT_RELEASE,
    EVENT_PAUSE,
    EVENT_RESUME,
    EVENT_CLEAR,
    EVENT_FAIL,
    EVENT_KIND_COUNT,
};

enum change_kind {
    CHANGE_CARD_IN,
    CHANGE_CARD_OUT,
    CHANGE_DRIVER,
    CHANGE_FIRMWARE,
    CHANGE_START,
    CHANGE_STOP,
    CHANGE_KIND_COUNT,
};

extern const struct names event_kind_names, change_kind_names;

// A number that was not measured is UNKNOWN.
struct round_entry {
    enum level level;
    enum outcome outcome;
    int64_t seed;
    int64_t duration, gpu_duration;
    int64_t results_checked;
    int64_t memory, to_device, to_host; // in bytes a second
    char message[MESSAGE_SIZE];
};

struct event_entry {
    enum event_kind kind;
    struct verdict verdict; // for a command, its message is the owner or the operator's reason
};

// Kept to compare before and after a job. One that was not read is UNKNOWN.
struct error_counts {
#define X(name, help) int64_t name;
    ERROR_READINGS(X)
#undef X
};

struct snapshot_entry {
    struct error_counts counts;
    int64_t previous_at; // the time of the inspection before this one, or UNKNOWN
};

struct history_entry {
    STAILQ_ENTRY(history_entry) link;
    enum entry_kind kind;
    int64_t at;
    struct gpu_identity gpu; // with an empty id for the whole node
    bool gpu_is_present;     // the last inspection found it
    union {
        struct round_entry round;
        struct event_entry event;
        struct driver_event driver_event;
        struct snapshot_entry snapshot;
        char boot_id[BOOT_ID_SIZE]; // of ENTRY_START
    };

    // The columns that are stored as JSON text. The entry owns them, and each may be NULL.
    char *evidence;      // of a round or an event
    char *failed_probes; // of a round
    char *finding;
    json_t *owners; // of a hold or a driver event: the names of the others that held the GPU
};

STAILQ_HEAD(history_entries, history_entry);

// Frees what `entry` owns, but not the entry itself.
void history_entry_release(struct history_entry *entry);

// `json` as text for one of an entry's columns, or NULL if it is absent, null or an empty list.
char *history_column_from_json(const json_t *json);

// Fills in the time, `round` and `failed_probes`. `document` is the round as the status has it.
void history_entry_set_round(struct history_entry *entry, const struct round *round,
                             const json_t *document);

struct error_counts error_counts_from_readings(const struct readings *readings);
json_t *error_counts_to_json(const struct error_counts *counts);
