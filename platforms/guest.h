// What libgpuvet needs from a platform to work inside another program's process. None of it prints
// or changes the environment.
#pragma once

#include "platforms/runtime.h"

struct guest_gpu {
    struct gpu_identity identity; // its id, platform, model, arch and, if known, uuid
    const char *only_part;        // why the job may see only a part of the GPU, or NULL
    bool partition_unknown;       // the id names only the card
};

// What platform_enter() has changed on this thread.
struct thread_state {
    void *context;
    int device;
    int capture_mode;
};

// The calling thread's device, or UNKNOWN if the process does not use this platform's runtime.
int platform_current_device(void);

// Loads the runtime if need be, and makes `device` current on this thread, without disturbing a
// graph that another thread is capturing. Unless this fails, call platform_leave() afterwards.
bool platform_enter(int device, struct thread_state *saved, char message[MESSAGE_SIZE]);

// Restores the thread's state, and clears any error that our calls left in the runtime.
void platform_leave(const struct thread_state *saved);

// Sets the thread's mode of stream capture, as CUDA and HIP number them, and returns the old one.
// Returns UNKNOWN if setting the relaxed mode could clear an error that the job has yet to read.
int platform_swap_capture_mode(int mode);

// The rest are called between platform_enter() and platform_leave().

bool platform_identify(int device, struct guest_gpu *gpu, char message[MESSAGE_SIZE]);

// Whether work on `stream` would become part of a graph, or spoil the capture of one.
bool platform_is_capturing(hipStream_t stream);

// The library that a child process must load first in order to use the same runtime, or "".
const char *platform_runtime_file(void);
