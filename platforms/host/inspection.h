// The result of inspecting a platform's driver and GPUs, which is done without creating a GPU
// context.
#pragma once

#include "common/protocol.h"

struct platform_inspection {
    struct driver_info driver;
    struct gpu_inspection gpus[MAX_GPUS];
    int32_t gpu_count;
};

// A new idle GPU of which only the address is known, or NULL past MAX_GPUS.
struct gpu_inspection *inspection_add(struct platform_inspection *inspection,
                                      enum platform platform, const char *id);

// The first GPU on the PCI device `card`, or NULL.
struct gpu_inspection *inspection_find_card(struct platform_inspection *inspection,
                                            const char *card);

void driver_set_unavailable(struct driver_info *driver, const char *format, ...) PRINTF_LIKE(2, 3);

// Sets the status of a driver that lists no GPU. Call it after adding the GPUs found on the PCI
// bus. The driver is unavailable only if one of those is missing; other access problems are not its
// fault.
void driver_set_status_without_gpus(struct platform_inspection *inspection, const char *cause);

// Lowers the access of `gpu` to `access`, unless it is already as restricted, so checks may run in
// any order.
void gpu_restrict(struct gpu_inspection *gpu, enum gpu_access access, const char *format, ...)
    PRINTF_LIKE(3, 4);

// Like gpu_restrict(), but if this makes `gpu` busy, also records that no owning process is known.
void gpu_restrict_without_owner(struct gpu_inspection *gpu, enum gpu_access access,
                                const char *message);

// Adds `event`, merging it with one of the same name and severity. If the list is full, the least
// severe is dropped.
void events_add(struct driver_event events[MAX_DRIVER_EVENTS], int32_t *count,
                const struct driver_event *event);

// The most severe event with this name, or NULL.
const struct driver_event *events_find(const struct driver_event *events, int32_t count,
                                       const char *name);
