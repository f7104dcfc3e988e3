// One look at a platform's driver and GPUs, taken without creating a context.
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

// For a driver that offers no GPU, once those on the bus are listed. It is unavailable only if one
// of them is missing: a GPU that is out of our reach for another reason is no fault of the driver.
void driver_set_status_without_gpus(struct platform_inspection *inspection, const char *cause);

// Keeps the graver of the access that `gpu` has and this one, so checks may run in any order.
void gpu_restrict(struct gpu_inspection *gpu, enum gpu_access access, const char *format, ...)
    PRINTF_LIKE(3, 4);

// The same, where no process can be named: if that makes `gpu` busy, its owner is unseen.
void gpu_restrict_without_owner(struct gpu_inspection *gpu, enum gpu_access access,
                                const char *message);

// Adds `event` to the others of its kind. When the list is full, the least severe kind gives way.
void events_add(struct driver_event events[MAX_DRIVER_EVENTS], int32_t *count,
                const struct driver_event *event);

// The most severe kind of that name, or NULL.
const struct driver_event *events_find(const struct driver_event *events, int32_t count,
                                       const char *name);
