// The host's side of the probes' platform: HIP's runtime API under HIP's names, and the few
// things that HIP leaves to the vendor.
#pragma once

#include "common/protocol.h"
#include "platforms/select.h"

#include PLATFORM_HEADER(runtime.h)

// Unit numbers are below this.
enum { UNIT_LIMIT = 4096 };

// What HIP's attributes do not say about the open GPU.
struct platform_traits {
    char runtime[GPU_NAME_SIZE];
    char arch[GPU_NAME_SIZE];           // where the units' numbers depend on it
    char no_grid_barrier[MESSAGE_SIZE]; // why a kernel must not use that barrier, or empty
    uint32_t shared_limit;              // the most shared memory that a block can have
    bool partial_tiles_report_size; // a dynamic partition counts only the threads that are there
    bool matrix_half, matrix_bfloat16, matrix_int8;
    uint32_t features; // a bit for each `enum feature` that the GPU's code was built with
    // Divisors for the step counts of full-rate work, which are tuned for an H100. FP64 work is
    // divided by both.
    uint32_t slowness, double_slowness;
    bool has_hosts_memory; // GPU allocations use up the host's memory
    bool emulated;         // far too slow for exhaustive work
    bool validated;        // the new probes have passed on a real GPU of this architecture
    bool names_units;      // unit_register() identifies each unit
};

// Before the first HIP call: makes the runtime show only the GPU asked for, or its peers. Returns
// false, with `end` filled, if that call must not be made.
bool platform_select(const struct probe_request *request, struct end_message *end);

// Whether device 0, whose address the runtime gives as `address`, is the GPU asked for.
bool platform_confirm(const struct gpu_identity *gpu, const char *address);

hipError_t platform_query(int device, const struct gpu_identity *gpu,
                          struct platform_traits *traits);

// Lets `kernel` be launched with `bytes` of dynamic shared memory, up to `shared_limit`.
hipError_t platform_allow_shared(const void *kernel, uint32_t bytes);

// With FEATURE_PAIRS: launches blocks in clusters of two along x.
hipError_t platform_launch_pairs(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 uint32_t shared_bytes, hipStream_t stream);

// The type, width and hops of the link between two visible GPUs; empty unless all are known.
void platform_link_kind(int from, int to, char kind[GPU_NAME_SIZE]);

// Tells the simulator that a burn's load begins, which enables its heat-dependent faults. It does
// nothing on a real GPU.
void platform_begin_sustained_load(void);

enum ending platform_classify(hipError_t error);

// The unit that a kernel's unit_register() names, or UNKNOWN.
int32_t platform_unit_number(const struct platform_traits *traits, uint32_t unit_register);
void platform_unit_place(const struct platform_traits *traits, int32_t unit, char *place,
                         size_t size);
