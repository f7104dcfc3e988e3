// The simulated GPU's memory and copy engine.

#include <stdio.h>
#include <string.h>

#include "platforms/sim/hardware.h"
#include "platforms/sim/runtime.h"

enum { PAGE_BYTES = SIM_PAGE_BYTES, PAGES = SIM_MEMORY_BYTES / PAGE_BYTES };

static const double COPY_BYTES_PER_SECOND = 10e9;

static struct bank {
    unsigned char *cells;
    unsigned char *page_owners[PAGES]; // the allocation that each page is part of
} banks[MAX_GPUS];

// The current GPU's memory, which is allocated on first use.
static struct bank *bank(void) {
    struct bank *current = &banks[hardware.current];
    if (!current->cells && !(current->cells = aligned_alloc(PAGE_BYTES, SIM_MEMORY_BYTES))) {
        perror("making the simulated GPU's memory");
        abort();
    }
    return current;
}

int memory_owner(const void *place) {
    int gpu = hardware.current;
    for (int next = 0; next < hardware.gpu_count &&
                       (uintptr_t)place - (uintptr_t)banks[gpu].cells >= SIM_MEMORY_BYTES;)
        gpu = next++;
    return gpu;
}

void memory_apply_stuck_bit(void) {
    if (fault_fires(FAULT_MEMORY_BIT))
        bank()->cells[hardware.gpu.fault.offset] |= (unsigned char)(1 << hardware.gpu.fault.bit);
}

static bool is_allocated(const void *memory, size_t bytes) {
    const uintptr_t first = (uintptr_t)memory - (uintptr_t)bank()->cells;
    if (first >= SIM_MEMORY_BYTES || bytes == 0 || bytes > SIM_MEMORY_BYTES - first)
        return false;
    const unsigned char *owner = bank()->page_owners[first / PAGE_BYTES];
    return owner && owner == bank()->page_owners[(first + bytes - 1) / PAGE_BYTES];
}

hipError_t hipMalloc(void **memory, size_t bytes) {
    const size_t wanted = (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    size_t first = 0, end = 0;
    for (; end < PAGES && end - first < wanted; end++)
        if (bank()->page_owners[end])
            first = end + 1;
    if (end - first < wanted)
        return hipErrorOutOfMemory;

    *memory = bank()->cells + first * PAGE_BYTES;
    for (size_t page = first; page < end; page++)
        bank()->page_owners[page] = *memory;
    hardware_fill_with_junk(*memory, bytes);
    return hipSuccess;
}

hipError_t hipFree(void *memory) {
    if (memory && !is_allocated(memory, 1))
        return hipErrorInvalidValue;
    for (size_t page = 0; page < PAGES; page++)
        if (bank()->page_owners[page] == memory)
            bank()->page_owners[page] = NULL;
    return hipSuccess;
}

hipError_t hipHostMalloc(void **memory, size_t bytes, unsigned flags) {
    (void)flags;
    *memory = malloc(bytes);
    return *memory ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipHostFree(void *memory) {
    free(memory);
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *total_bytes = SIM_MEMORY_BYTES;
    *free_bytes = 0;
    for (size_t page = 0; page < PAGES; page++)
        *free_bytes += bank()->page_owners[page] ? 0 : PAGE_BYTES;
    return hipSuccess;
}

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    if ((kind != hipMemcpyDeviceToHost && !is_allocated(to, bytes)) ||
        (kind != hipMemcpyHostToDevice && !is_allocated(from, bytes)))
        return hipErrorInvalidValue;

    memory_apply_stuck_bit();
    memcpy(to, from, bytes);
    if (bytes >= PAGE_BYTES && fault_fires(FAULT_COPY_BIT))
        ((unsigned char *)to)[hardware_random_below((uint32_t)bytes)] ^=
            (unsigned char)(1 << hardware.gpu.fault.bit % 8);
    hardware.seconds += (double)bytes / COPY_BYTES_PER_SECOND;
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    (void)stream;
    return hipMemcpy(to, from, bytes, kind);
}

hipError_t hipMemsetAsync(void *to, int value, size_t bytes, hipStream_t stream) {
    (void)stream;
    if (!is_allocated(to, bytes))
        return hipErrorInvalidValue;
    memset(to, value, bytes);
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    (void)flags;
    *stream = NULL;
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    (void)stream, (void)flags;
    return event ? hipSuccess : hipErrorInvalidValue;
}
