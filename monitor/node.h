// All that gpuvet knows about a node's GPUs. Each part is written by the one folder that its
// comment names, in functions that are passed the time and do no I/O.
#pragma once

#include "monitor/change_log.h"
#include "monitor/findings/health_record.h"
#include "monitor/findings/recent_job.h"
#include "monitor/inventory/presence.h"
#include "monitor/schedule/state.h"

enum { MAX_KNOWN_GPUS = 2 * MAX_GPUS, MAX_WORKERS = 8 };

// The verdict that clients see.
struct published_verdict {
    struct verdict verdict;
    int64_t since; // on the wall clock
    // A new failure is published once this revision is on disk, or at that time; 0 for none.
    int64_t unsaved_revision, unsaved_until;

    // What the hook was last told; see changes_check_service.
    kind_set awaited_retests;
    bool withdrawn; // the GPU is not watched
};

struct gpu {
    struct gpu_identity identity; // inventory/
    struct presence presence;
    struct health_record health;        // findings/
    struct health_record *before_clear; // kept until the card is known to be the one meant
    struct recent_job recent_job;
    struct schedule_state schedule; // schedule/
    struct round_totals totals;
    struct worker worker; // workers/
    struct round round;
    struct published_verdict published; // evaluate.c
};

// One platform's inspections, which are numbered from 1.
struct inspections {
    bool running;
    bool stuck; // the inspector cannot be killed
    int64_t begun, ended;
    int64_t ticket_begun, ticket_ended; // the latest request made before each of those two began
    int64_t ended_at;
    int64_t due;
};

struct pause {
    bool active;
    struct moment since;
    int64_t duration; // UNKNOWN until `resume`
    char reason[MESSAGE_SIZE];
};

// What differs between the daemon and the commands that probe by themselves, beyond the settings.
// node_new gives the daemon's values.
struct policy {
    struct gpu_names gpus; // the GPUs to watch; empty for all
    int64_t seed;          // UNKNOWN for a fresh one each round
    int32_t max_workers;
    int32_t max_retries;         // after a strike
    int32_t max_speed_repeats;   // extra rounds, run at once, to confirm that a GPU is slow
    int64_t inspection_interval; // NEVER to inspect and probe only on request
    int64_t request_timeout;     // a GPU is `unknown` while a requested round takes longer
    bool only_lists;             // no verdict is wanted, so the slow readings are left out
    double burn_seconds; // above 0 if each round is a burn, whose results need no confirming
};

// For progress, the log and the history of rounds. Each may be NULL, and `gpu` is NULL for the
// node's own events.
struct node_observer {
    void (*probe)(void *context, const struct gpu *gpu, enum probe_id probe); // as it starts
    // `round` and `evidence`, which may be NULL, are as in the status document.
    void (*round)(void *context, const struct gpu *gpu, const json_t *round,
                  const json_t *evidence);
    void (*verdict)(void *context, const struct gpu *gpu, const struct verdict *verdict);
    // For a finding that has opened or closed. All verdicts are up to date by then.
    void (*finding)(void *context, const struct gpu *gpu, const struct finding *finding);
    void *context;
};

enum problem { PROBLEM_STORAGE, PROBLEM_HISTORY, PROBLEM_HOOK, PROBLEM_JOB_SOCKET, PROBLEM_COUNT };

// Why a job's report did not count.
enum report_refusal {
    REFUSAL_MALFORMED,
    REFUSAL_TOO_LARGE,
    REFUSAL_TOO_FREQUENT,
    REFUSAL_UNKNOWN_GPU,
    REFUSAL_OTHER_USER,
    REFUSAL_COUNT,
};

extern const struct names report_refusal_names;

// Whom the advice is worded for: the daemon's operator, or the user of `gpuvet run` or `burn`.
enum advice_mode { ADVICE_DAEMON, ADVICE_RUN, ADVICE_BURN };

struct node {
    struct settings settings;
    struct policy policy;
    enum advice_mode advice_mode;
    struct node_observer observer;
    struct gpu *gpus[MAX_KNOWN_GPUS];
    int32_t gpu_count;

    // Set by the caller: a GPU or link that it expected, and the node lacks. This fails the node.
    char missing_hardware[MESSAGE_SIZE];

    // inventory/
    struct driver drivers[PLATFORM_COUNT];
    int32_t cards_found; // UNKNOWN while a driver is within gpus.driver_grace

    // findings/
    struct findings findings;
    struct event_marks marks;
    int64_t upgraded_at;         // see event_check
    int64_t third_release_since; // µs since boot; 0 unless an earlier release ran in this boot

    // schedule/
    struct inspections inspections[PLATFORM_COUNT];
    struct pause pause;
    struct holds holds; // on every GPU, even those yet to be found
    int64_t next_tick;
    int64_t last_ticket;
    int64_t node_tickets[LEVEL_COUNT]; // the latest requests for all GPUs, even those yet unfound
    uint64_t entropy;
    bool stopping;

    // job_reports.c
    int64_t reports_refused[REFUSAL_COUNT];

    // evaluate.c
    struct verdict verdict;
    bool verdict_is_own;
    int64_t revision; // rises at each review

    struct change_log changes; // changes.c, and the daemon

    // store/, and the daemon
    char boot_id[BOOT_ID_SIZE];
    int64_t booted_at;         // on the steady clock
    struct moment last_change; // the latest time that anything stored refers to
    bool storing;
    char lost_verdicts[MESSAGE_SIZE]; // why earlier ones could not be read; empty after `clear
                                      // --all`
    char problems[PROBLEM_COUNT][2 * MESSAGE_SIZE];
};

// Loops over every known GPU in the order of their ids, declaring `each`.
#define FOR_EACH_GPU(each, node)                                                                   \
    for (struct gpu *const *each##_at = (node)->gpus, *(each);                                     \
         each##_at < (node)->gpus + (node)->gpu_count && ((each) = *each##_at); each##_at++)

// Returns NULL without memory.
struct node *node_new(const struct settings *settings, uint64_t entropy, struct moment now);
void node_free(struct node *node);
DEFINE_CLEANUP(struct node *, node_free)

// Returns NULL without memory or room. Both calls invalidate a loop over the GPUs.
struct gpu *node_add_gpu(struct node *node, const struct gpu_identity *identity, struct moment now);
void node_prune_and_sort_gpus(struct node *node);

// Whether every platform has been inspected once.
bool node_is_inspected(const struct node *node);

static inline int64_t node_uptime(const struct node *node, struct moment now) {
    return now.steady - node->booted_at;
}

// Whether a GPU gets rounds and a verdict: it is present or missing, and is not excluded.
bool gpu_is_watched(const struct node *node, const struct gpu *gpu);
// Whether a card is missing that has no address any more, and so is no GPU of the status.
bool gpu_is_displaced(const struct node *node, const struct gpu *gpu);

// Whether `names` has the GPU's UUID. Any other name means whichever card is in a slot.
bool gpu_is_named_by_uuid(const struct gpu_names *names, const struct gpu *gpu);

// An empty list names every GPU.
bool gpu_matches_names(const struct gpu_names *names, const struct gpu *gpu);
// Returns -ENOENT, with `error` saying so, if a name matches no GPU, or only an excluded one.
int node_check_names(const struct node *node, const struct gpu_names *names, bool may_be_excluded,
                     char error[MESSAGE_SIZE]);

bool gpu_is_held(const struct gpu *gpu);
bool gpu_is_busy(const struct gpu *gpu);
bool gpu_is_missing(const struct gpu *gpu);
bool gpu_has_worker(const struct gpu *gpu);
bool gpu_has_pass(const struct node *node, const struct gpu *gpu, struct moment now);
// Whether it hung with no job known to be the cause, and no round has ended on it since.
bool gpu_may_be_hung(const struct gpu *gpu);
// Whether the retries of a strike that could fail the GPU are under way.
bool gpu_is_retrying(const struct gpu *gpu);

// Whether a round is due as its retest. A burn that is due does not count.
bool gpu_wants_retest_round(const struct gpu *gpu);

// The message of a failure that is still being confirmed, or NULL.
const char *gpu_unconfirmed_failure(const struct gpu *gpu);
// Whether a worker that is still within its deadlines runs on any partition of this GPU's card.
bool card_has_worker(const struct node *node, const struct gpu *gpu);

// The GPU is `unknown` until it is probed or skipped again.
void gpu_invalidate_pass(struct gpu *gpu);
