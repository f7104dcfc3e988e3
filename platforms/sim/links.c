// The links between simulated GPUs.

#include <string.h>

#include "platforms/runtime.h"
#include "platforms/sim/hardware.h"

static const double LINK_BYTES_PER_SECOND = 5e9;

static bool reaches[MAX_GPUS][MAX_GPUS];

static const struct sim_fault *fault_at(int end, int far_end, enum fault_kind kind) {
    const struct sim_fault *fault = &hardware.gpus[end].fault;
    const bool here = fault->peer == UNKNOWN || fault->peer == hardware.gpus[far_end].position;
    return fault->kind == kind && here && (!fault->hot || hardware.hot) ? fault : NULL;
}

// A fault of this kind at either end of the link, if it fires now; else NULL.
static const struct sim_fault *firing_fault(int from, int to, enum fault_kind kind) {
    const struct sim_fault *fault = fault_at(from, to, kind) ?: fault_at(to, from, kind);
    return fault && is_below_rate(rng_next(&hardware.fault_rng), fault->rate) ? fault : NULL;
}

// Accounts for the time and faults of sending `bytes` over a link. Returns the bits to flip, if
// any.
static uint64_t transfer_bytes(int from, int to, size_t bytes) {
    const struct sim_fault *slow = firing_fault(from, to, FAULT_LINK_SLOW);
    const struct sim_fault *bad = firing_fault(from, to, FAULT_LINK_BIT);
    hardware.seconds += (double)bytes / LINK_BYTES_PER_SECOND * (slow ? slow->factor : 1);
    hardware.hung = hardware.hung || firing_fault(from, to, FAULT_LINK_HANG);
    return bad ? (uint64_t)1 << bad->bit : 0;
}

uint64_t link_transfer_word(const void *place, uint64_t word) {
    const int owner = memory_owner(place);
    if (owner == hardware.current)
        return word;
    hardware.used_link = true;
    hardware.illegal_access = hardware.illegal_access || !reaches[hardware.current][owner];
    const bool begins_page = (uintptr_t)place % SIM_PAGE_BYTES == 0;
    return begins_page ? word ^ transfer_bytes(hardware.current, owner, SIM_PAGE_BYTES) : word;
}

hipError_t hipMemcpyPeerAsync(void *to, int to_gpu, const void *from, int from_gpu, size_t bytes,
                              hipStream_t stream) {
    if (memory_owner(to) != to_gpu || memory_owner(from) != from_gpu)
        return hipErrorInvalidValue;
    if (to_gpu == from_gpu)
        return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
    memcpy(to, from, bytes);
    ((uint64_t *)to)[hardware_random_below((uint32_t)(bytes / sizeof(uint64_t)))] ^=
        transfer_bytes(from_gpu, to_gpu, bytes);
    return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *can, int gpu, int peer) {
    *can = gpu != peer && hardware.gpus[gpu].peer_access && hardware.gpus[peer].peer_access;
    return hipSuccess;
}

static hipError_t set_reach(int peer, bool allowed) {
    int can = 0;
    hipDeviceCanAccessPeer(&can, hardware.current, peer);
    if (!can || reaches[hardware.current][peer] == allowed)
        return hipErrorInvalidValue;
    reaches[hardware.current][peer] = allowed;
    return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
    (void)flags;
    return set_reach(peer, true);
}

hipError_t hipDeviceDisablePeerAccess(int peer) {
    return set_reach(peer, false);
}

void platform_link_kind(int from, int to, char kind[GPU_NAME_SIZE]) {
    (void)from, (void)to;
    text_format(kind, GPU_NAME_SIZE, "simulated");
}
