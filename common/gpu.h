// What inspection learns about a platform's driver and each of its GPUs.
#pragma once

#include "common/record.h"
#include "common/telemetry.h"
#include "common/text.h"

enum { GPU_ID_SIZE = 20, GPU_NAME_SIZE = 64, MAX_GPUS = 128 };

enum platform { PLATFORM_AMD, PLATFORM_NVIDIA, PLATFORM_SIM, PLATFORM_COUNT };

enum driver_status {
    DRIVER_ABSENT,      // neither a driver nor any of its GPUs on the bus
    DRIVER_UNAVAILABLE, // there should be one, and it does not answer
    DRIVER_READY,
};

struct driver_info {
    enum driver_status status;
    char version[GPU_NAME_SIZE];
    char message[MESSAGE_SIZE];                    // why it is unavailable
    struct driver_event events[MAX_DRIVER_EVENTS]; // those of no single GPU, such as a switch's
    int32_t event_count;
    bool journal_unread; // this boot's kernel log could not be read, so events are unknown
};

struct gpu_identity {
    char id[GPU_ID_SIZE];     // the PCI address that the vendor's smi tool shows
    char card[GPU_ID_SIZE];   // the PCI device: the same for all partitions of a card
    int32_t index;            // in the vendor's smi tool
    char uuid[GPU_NAME_SIZE]; // of the physical card
    char serial[GPU_NAME_SIZE];
    char part_number[GPU_NAME_SIZE];
    char device[GPU_NAME_SIZE];    // "/dev/nvidia0", "/dev/dri/renderD128"
    char partition[GPU_NAME_SIZE]; // "CPX 3"; empty for a whole GPU
    char hive[GPU_NAME_SIZE];      // GPUs that are reset together share one
    char selector[GPU_NAME_SIZE];  // makes the platform's runtime show this GPU alone
    enum platform platform;
    char model[2 * GPU_NAME_SIZE];
    char arch[GPU_NAME_SIZE]; // "gfx90a", "sm_90"
    char driver[GPU_NAME_SIZE];
    char firmware[GPU_NAME_SIZE];
    int32_t warp_size;
    int32_t units;
    bool
        cycles_are_time; // its kernels read a fixed-rate clock, so "cycles" vary with the power cap
    bool link_engines_vary; // its copies to other GPUs take any free engine, and some are slower
};

// Whether a probing worker may be started: a scale, most restricted first.
enum gpu_access {
    ACCESS_MISSING, // on the bus, but the driver does not offer it
    ACCESS_UNSUPPORTED,
    ACCESS_PERMISSION_DENIED,
    ACCESS_BUSY,       // someone else holds it, or we cannot tell that nobody does
    ACCESS_ON_REQUEST, // idle, but our context could keep a job from starting
    ACCESS_IDLE,
};

static inline bool access_is_idle(enum gpu_access access) {
    return access == ACCESS_IDLE || access == ACCESS_ON_REQUEST;
}

// Whether a worker could open the GPU, now or once its job has ended.
static inline bool access_is_usable(enum gpu_access access) {
    return access == ACCESS_BUSY || access_is_idle(access);
}

enum { MAX_GPU_USERS = 16 };

struct gpu_user {
    int64_t id;
};

struct gpu_users {
    struct gpu_user list[MAX_GPU_USERS];
    int32_t count;
};

bool gpu_users_have(const struct gpu_users *users, int64_t id);
// Returns false if the user is new and there is no room.
bool gpu_users_add(struct gpu_users *users, int64_t id);
// A new list of their ids.
json_t *gpu_users_to_json(const struct gpu_users *users);

struct gpu_inspection {
    struct gpu_identity identity;
    enum gpu_access access;
    bool exclusive;             // a second context is refused or harms the first: never share
    bool owner_unseen;          // busy, though no process can be named: a hung GPU may look so too
    bool burning;               // it is hot from a burn-in that is not ours
    char message[MESSAGE_SIZE]; // why it is not idle, and how to fix that if it is a problem
    struct gpu_users users;     // of its jobs' processes; empty unless all of those can be seen
    struct telemetry telemetry;
};

// Whether two GPUs have the same model and size, and so should be equally fast.
bool gpus_are_alike(const struct gpu_identity *one, const struct gpu_identity *other);

extern const struct names platform_names, driver_status_names, gpu_access_names;
extern const struct record driver_info_record, gpu_identity_record, gpu_inspection_record;
