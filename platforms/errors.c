// Every error of driver_types.h in CUDA 13.0 and of hip_runtime_api.h in HIP 6.4. They go by
// number, since each version of each runtime names only some of them.
#include "platforms/errors.h"

// clang-format off
static const struct {
    int first, last;
    enum ending ending;
} errors[] = {
    // Faults of the GPU. Our kernels are correct, so they do not fault on a healthy one.
    {46, 46, ENDING_DRIVER_ERROR},     // no context; not counted if a job turns out to hold it
    {53, 53, ENDING_DRIVER_ERROR},     // an earlier launch failed
    {214, 214, ENDING_DRIVER_ERROR},   // an uncorrected memory error
    {220, 220, ENDING_DRIVER_ERROR},   // an uncorrected NVLink error
    {226, 226, ENDING_DRIVER_ERROR},   // a contained error
    {700, 700, ENDING_DRIVER_ERROR},   // a bad address
    {702, 702, ENDING_DRIVER_ERROR},   // a kernel ran out of time
    {709, 710, ENDING_DRIVER_ERROR},   // the context was destroyed; an assertion failed
    {714, 719, ENDING_DRIVER_ERROR},   // a bad stack, instruction, alignment, space or jump
    {721, 721, ENDING_DRIVER_ERROR},   // a kernel left tensor memory behind
    {909, 909, ENDING_DRIVER_ERROR},   // a wait ran out of time
    {999, 999, ENDING_DRIVER_ERROR},   // unknown error
    {100, 101, ENDING_MISSING},

    // Caused by a job, which has taken resources that we need.
    {2, 2, ENDING_OUT_OF_MEMORY},
    {205, 205, ENDING_OUT_OF_MEMORY},  // memory could not be mapped
    {1052, 1052, ENDING_OUT_OF_MEMORY},
    {216, 216, ENDING_UNSUPPORTED},    // another thread has the GPU
    {805, 810, ENDING_UNSUPPORTED},    // MPS

    // Caused by the host: its sandbox, its software, or our own calls.
    {304, 304, ENDING_PERMISSION_DENIED}, // a system call failed
    {800, 800, ENDING_PERMISSION_DENIED},
    {1, 1, ENDING_UNSUPPORTED},        // a bad argument
    {3, 9, ENDING_UNSUPPORTED},        // the runtime did not start, or is ending; profilers; a shape
    {12, 13, ENDING_UNSUPPORTED},      // bad arguments
    {16, 28, ENDING_UNSUPPORTED},
    {31, 32, ENDING_UNSUPPORTED},
    {34, 37, ENDING_UNSUPPORTED},      // a stub for a driver, or one that is too old
    {43, 45, ENDING_UNSUPPORTED},      // names that clash
    {49, 49, ENDING_UNSUPPORTED},      // a context of another version
    {52, 52, ENDING_UNSUPPORTED},      // a launch without a shape
    {65, 69, ENDING_UNSUPPORTED},      // limits on launches from the GPU
    {98, 98, ENDING_UNSUPPORTED},      // no such kernel
    {102, 103, ENDING_UNSUPPORTED},    // no licence; libraries that fail their own test
    {127, 127, ENDING_UNSUPPORTED},    // the runtime did not start
    {200, 202, ENDING_UNSUPPORTED},    // a bad code object or context
    {206, 213, ENDING_UNSUPPORTED},    // mappings; no code for this GPU
    {215, 215, ENDING_UNSUPPORTED},    // a limit that it lacks
    {217, 219, ENDING_UNSUPPORTED},    // no peer access; bad code; graphics
    {221, 225, ENDING_UNSUPPORTED},    // compiling at run time; features that it lacks
    {300, 303, ENDING_UNSUPPORTED},    // files and shared objects
    {400, 402, ENDING_UNSUPPORTED},    // handles
    {500, 500, ENDING_UNSUPPORTED},    // no such symbol
    {600, 600, ENDING_UNSUPPORTED},    // not ready
    {701, 701, ENDING_UNSUPPORTED},    // a launch that does not fit
    {703, 705, ENDING_UNSUPPORTED},    // textures; peer access
    {708, 708, ENDING_UNSUPPORTED},    // a setting that came too late
    {711, 713, ENDING_UNSUPPORTED},    // too many peers; pinned memory
    {720, 720, ENDING_UNSUPPORTED},    // a cooperative launch that does not fit
    {801, 804, ENDING_UNSUPPORTED},    // no such feature; no fabric manager; mismatched drivers
    {811, 812, ENDING_UNSUPPORTED},    // launches from the GPU
    {900, 908, ENDING_UNSUPPORTED},    // capturing streams
    {910, 915, ENDING_UNSUPPORTED},    // graphs, other devices, clusters and resources
    {1053, 1054, ENDING_UNSUPPORTED},  // the layer below HIP
};
// clang-format on

enum ending runtime_error_ending(int error) {
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        if (error >= errors[i].first && error <= errors[i].last)
            return errors[i].ending;
    // Blame the GPU for an unknown error: after ENDING_UNSUPPORTED the round would continue, and
    // could pass.
    return ENDING_DRIVER_ERROR;
}
