#include "platforms/host/inspection.h"

#include <string.h>

struct gpu_inspection *inspection_add(struct platform_inspection *inspection,
                                      enum platform platform, const char *id) {
    if (inspection->gpu_count == MAX_GPUS)
        return NULL;
    struct gpu_inspection *gpu = &inspection->gpus[inspection->gpu_count++];
    record_init(&gpu_inspection_record, gpu);
    gpu->access = ACCESS_IDLE;
    gpu->identity.platform = platform;
    TEXT_SET(gpu->identity.id, id);
    TEXT_SET(gpu->identity.card, id);
    return gpu;
}

struct gpu_inspection *inspection_find_card(struct platform_inspection *inspection,
                                            const char *card) {
    for (int i = 0; i < inspection->gpu_count; i++)
        if (strcmp(inspection->gpus[i].identity.card, card) == 0)
            return &inspection->gpus[i];
    return NULL;
}

void driver_set_unavailable(struct driver_info *driver, const char *format, ...) {
    driver->status = DRIVER_UNAVAILABLE;
    TEXT_FORMAT_VARARGS(driver->message, sizeof driver->message, format);
}

void driver_set_status_without_gpus(struct platform_inspection *inspection, const char *cause) {
    inspection->driver.status = inspection->gpu_count ? DRIVER_READY : DRIVER_ABSENT;
    for (int i = 0; i < inspection->gpu_count; i++)
        if (inspection->gpus[i].access == ACCESS_MISSING)
            driver_set_unavailable(&inspection->driver, "%s", cause);
}

void gpu_restrict(struct gpu_inspection *gpu, enum gpu_access access, const char *format, ...) {
    if (access >= gpu->access)
        return;
    gpu->access = access;
    gpu->owner_unseen = false;
    TEXT_FORMAT_VARARGS(gpu->message, sizeof gpu->message, format);
}

void gpu_restrict_without_owner(struct gpu_inspection *gpu, enum gpu_access access,
                                const char *message) {
    if (access >= gpu->access)
        return;
    gpu_restrict(gpu, access, "%s", message);
    gpu->owner_unseen = access == ACCESS_BUSY;
}

static void merge_event(struct driver_event *known, const struct driver_event *event) {
    const int64_t count = known->count + event->count;
    if (event->last_at > known->last_at)
        *known = *event;
    known->count = count;
}

static bool has_lower_priority(const struct driver_event *a, const struct driver_event *b) {
    return a->severity != b->severity ? a->severity < b->severity : a->last_at < b->last_at;
}

void events_add(struct driver_event events[MAX_DRIVER_EVENTS], int32_t *count,
                const struct driver_event *event) {
    struct driver_event *least = events;
    for (struct driver_event *known = events; known < events + *count; known++) {
        if (known->severity == event->severity && strcmp(known->name, event->name) == 0) {
            merge_event(known, event);
            return;
        }
        if (has_lower_priority(known, least))
            least = known;
    }
    if (*count < MAX_DRIVER_EVENTS)
        events[(*count)++] = *event;
    else if (has_lower_priority(least, event))
        *least = *event;
}

const struct driver_event *events_find(const struct driver_event *events, int32_t count,
                                       const char *name) {
    const struct driver_event *found = NULL;
    for (const struct driver_event *event = events; event < events + count; event++)
        if (strcmp(event->name, name) == 0 && (!found || event->severity > found->severity))
            found = event;
    return found;
}
