// One entry for the history, as it waits in memory to be written. docs/history.md lists what is
// served of each kind.
#pragma once

#include <sys/queue.h>

#include "monitor/changes.h"

// In µs. The kernel stamps its messages with a coarser clock, so an event that a job caused can
// seem to precede the job's hold by this much.
enum { EVENT_CLOCK_SLACK = 20000 };

enum entry_kind {
    ENTRY_ROUND,
    ENTRY_EVENT,
    ENTRY_FINDING,
    ENTRY_DRIVER_EVENT,
    ENTRY_SNAPSHOT,   // a GPU's identity and error counts, from an inspection
    ENTRY_JOB_CHECKS, // the count of those that jobs have reported since `age` ago
    ENTRY_START,
    ENTRY_STOP,
    ENTRY_KIND_COUNT,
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

extern const struct names change_kind_names;

// A number that was not measured is UNKNOWN.
struct round_entry {
    enum level level;
    enum outcome outcome;
    int64_t seed;
    int64_t started; // on the wall clock
    int64_t duration, gpu_duration;
    int64_t results_checked;
    int64_t memory, to_device, to_host; // in bytes a second
    char message[MESSAGE_SIZE];
};

// Kept to compare before and after a job. One that was not read is UNKNOWN.
struct error_counts {
#define X(name, help) int64_t name;
    ERROR_READINGS(X)
#undef X
};

struct snapshot_entry {
    struct error_counts counts;
    int64_t interval; // since the inspection before this one, or UNKNOWN
};

struct history_entry {
    STAILQ_ENTRY(history_entry) link;
    enum entry_kind kind;
    struct moment now; // when the entry was made
    int64_t age;       // how long before that it happened
    int64_t change_id; // 0 unless it is from the log of changes, and `gpu` has only its id and UUID
    struct gpu_identity gpu; // with an empty id for the whole node
    bool gpu_is_present;     // the last inspection found it
    union {
        struct round_entry round;
        struct snapshot_entry snapshot;
    };

    // The entry owns these, and each may be NULL.
    char *evidence, *failed_probes; // of a round, as JSON text
    json_t *json; // a logged change, jobs' checks, or a start's `boot_id` and `holds`
};

STAILQ_HEAD(history_entries, history_entry);

// Frees what `entry` owns, but not the entry itself.
void history_entry_release(struct history_entry *entry);

struct history_entry history_entry_from_change(const struct logged_change *change);

// `json` as text for one of an entry's columns, or NULL if it is absent, null or an empty list.
char *history_column_from_json(const json_t *json);

// Fills in `age`, `round` and `failed_probes`. `document` is the round as the status has it.
void history_entry_set_round(struct history_entry *entry, const struct round *round,
                             const json_t *document);

struct error_counts error_counts_from_readings(const struct readings *readings);
json_t *error_counts_to_json(const struct error_counts *counts);
