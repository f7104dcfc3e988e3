// What each platform's module offers libgpuvet. The platforms define the same names, so each is a
// shared object of its own, which exports only `gpuvet_backend`.
#pragma once

#include "library/gpuvet.h"

struct checker;

struct check_arguments {
    void *stream, *buffer;
    size_t bytes;
    double timeout;
    bool plant;
};

struct backend {
    const char *version;         // first, so that any release can read it
    int (*current_device)(void); // negative if the process does not use this platform
    int (*swap_capture_mode)(int mode);
    struct checker *(*open)(int device, bool unvalidated, char message[GPUVET_MESSAGE_SIZE]);
    const struct gpuvet_result *(*trial_result)(struct checker *checker);
    const struct gpuvet_result *(*check)(struct checker *checker,
                                         const struct check_arguments *arguments);
    bool (*busy)(struct checker *checker);
    void (*flush)(struct checker *checker);
    void (*close)(struct checker *checker);
    void (*run_trial)(int device, int64_t probes); // all that gpuvet-trial does
};

extern const struct backend gpuvet_backend;
