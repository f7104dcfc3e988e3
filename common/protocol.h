// The protocol between the monitor and its workers. A worker's one argument is its request, as
// JSON, so any of them can be run by hand. It answers on standard output, a JSON message on each
// line:
//
//   gpuvet-inspector        driver, gpu..., end
//   gpuvet-worker-PLATFORM  started, device, then steps and a probe message for each probe asked
//                           for, with measurements after any failure and before the end
//     in a burn             progress among the steps, and at the end any unsent probe messages
//     for its links         two link messages for each, and one probe message at the end
//
// `end` may come at any point. Output that stops without it is never a pass.
#pragma once

#include <limits.h>

#include "common/burn.h"

enum { MAX_MESSAGE_BYTES = 64 * 1024, MAX_OWN_WORKERS = 2 * MAX_GPUS, MAX_IGNORED_PROCESSES = 16 };

struct own_worker {
    int32_t pid;
};

struct ignored_process {
    char name[GPU_NAME_SIZE]; // of its program, without a folder
};

struct inspect_request {
    enum platform platform;
    char sysfs[PATH_MAX];
    char sim_node[PATH_MAX];                        // empty for the default node
    struct own_worker own_workers[MAX_OWN_WORKERS]; // not to be reported as jobs
    int32_t own_worker_count;
    struct ignored_process ignored_processes[MAX_IGNORED_PROCESSES]; // likewise
    int32_t ignored_process_count;
    bool thorough; // also check each card's InfoROM, which takes twice as long as all the rest
};

// A GPU in the test of the links.
struct peer {
    char id[GPU_ID_SIZE], card[GPU_ID_SIZE];
    char selector[GPU_NAME_SIZE];
    char avoids[GPU_ID_SIZE]; // a peer not to copy to: an earlier worker aborted on that link
};

struct probe_request {
    struct gpu_identity gpu;
    char sim_node[PATH_MAX];
    enum level level;
    int64_t seed;
    probe_set probes;
    bool beside_job; // take little memory, and measure no speed
    bool hive_busy;  // skip the probes whose hang would reset a neighbour's job
    bool selftest;   // flip one bit of one result of each probe: each must then fail

    // A burn. With `selftest` it flips one bit in all, at a moment that the seed picks.
    double burn_seconds;
    char sustain[sizeof((struct rate){0}.name)]; // for the benchmark: only work with this rate
    probe_set advisory;                          // a wrong result of these does not end it
    int64_t card_bytes;                          // the most memory that a partition may take
    int64_t host_bytes;                          // the same, where the GPU's memory is the host's

    // A burn's link test: all the GPUs to open, of which `gpu` is the first.
    struct peer peers[MAX_GPUS];
    int32_t peer_count;
    char sysfs[PATH_MAX];
};

enum message_type {
    MESSAGE_DRIVER,
    MESSAGE_GPU,
    MESSAGE_STARTED, // the program has loaded: a crash before this is not the GPU's fault
    MESSAGE_DEVICE,
    MESSAGE_STEP,
    MESSAGE_PROBE,
    MESSAGE_MEASUREMENTS,
    MESSAGE_PROGRESS,
    MESSAGE_LINK,
    MESSAGE_END,
};

// Sent once the worker has opened the GPU, and checked that it is the one requested.
struct device_message {
    int32_t warp_size;
    int32_t units;
    char runtime[GPU_NAME_SIZE]; // "HIP 5.2"
};

// Each message restarts the worker's deadline: probes.timeout after a step with `waiting`,
// and probes.start_timeout after any other message.
struct step_message {
    enum probe_id probe;
    bool waiting;     // for the GPU
    bool unvalidated; // no real GPU of this architecture has run the probe, so a crash may be ours
};

// How a worker, and so its round, ended. Probes may have found wrong results before any of these.
enum ending {
    // A worker reports one of these in its last message.
    ENDING_DRIVER_ERROR,
    ENDING_MISSING,     // the runtime does not have this GPU, or has another in its place
    ENDING_UNSUPPORTED, // no code object, or a runtime and a driver that do not match
    ENDING_PERMISSION_DENIED,
    ENDING_OUT_OF_MEMORY, // on the GPU or the host
    ENDING_DONE,          // every probe asked for has reported

    // The monitor concludes these. They have no name in the protocol, so no worker can send them.
    ENDING_HUNG,
    ENDING_CRASHED,
    ENDING_YIELDED,    // stopped, to make way for a job or an operator
    ENDING_HOST_ERROR, // the worker could not be started, or another process killed or suspended it
    ENDING_SKIPPED,
};

struct end_message {
    enum ending ending;
    char message[MESSAGE_SIZE];
};

struct message {
    enum message_type type;
    union {
        struct driver_info driver;
        struct gpu_inspection gpu;
        struct device_message device;
        struct step_message step;
        struct probe_report probe;
        struct measurements measurements;
        struct burn_progress progress;
        struct link link;
        struct end_message end;
    };
};

extern const struct record inspect_request_record, probe_request_record;

// The argument for a worker, to be freed; NULL without memory.
char *request_format(const struct record *record, const void *request);
// During an upgrade, a daemon may start a worker of the next release, whose answers it would take
// for a crash. A request that was written by hand is taken to be ours.
bool request_is_of_other_release(const char *argument);
int request_parse(const struct record *record, const char *argument, void *request);

// In a worker: keeps standard output for messages, and points it at standard error for everything
// else, since vendor libraries print there.
int message_channel_open(void);

// `body` is the member of `struct message` that `type` names, or NULL if there is none. Exits the
// process if it cannot write, so that a worker whose reader has gone releases its GPU.
void message_send(enum message_type type, const void *body);

// Returns -EBADMSG for anything but one whole message.
int message_parse(const char *line, size_t length, struct message *message);
