#include "monitor/workers/inspection.h"

#include <errno.h>
#include <string.h>

static int add_gpu(struct inspection *inspection, const struct gpu_inspection *gpu) {
    if (inspection->gpu_count == MAX_GPUS || !*gpu->identity.id ||
        gpu->identity.platform != inspection->platform)
        return -EBADMSG;
    for (int32_t i = 0; i < inspection->gpu_count; i++)
        if (strcmp(inspection->gpus[i].identity.id, gpu->identity.id) == 0)
            return -EBADMSG;

    struct gpu_inspection *gpus =
        reallocarray(inspection->gpus, (size_t)inspection->gpu_count + 1, sizeof *gpus);
    if (!gpus)
        return -ENOMEM;
    inspection->gpus = gpus;
    struct gpu_inspection *added = &gpus[inspection->gpu_count++];
    *added = *gpu;
    if (!*added->identity.card)
        TEXT_SET(added->identity.card, gpu->identity.id);
    return 0;
}

int inspection_add_message(struct inspection *inspection, const struct message *message) {
    if (inspection->has_end)
        return -EBADMSG;
    if (message->type == MESSAGE_DRIVER && !inspection->has_driver) {
        inspection->driver = message->driver;
        inspection->has_driver = true;
        return 0;
    }
    if (message->type == MESSAGE_END) {
        inspection->end = message->end;
        inspection->has_end = true;
        return 0;
    }
    return message->type == MESSAGE_GPU && inspection->has_driver
               ? add_gpu(inspection, &message->gpu)
               : -EBADMSG;
}

void inspection_fail(struct inspection *inspection, const char *format, ...) {
    inspection->result = INSPECTION_BROKEN;
    inspection->gpu_count = 0;
    inspection->driver = (struct driver_info){.status = DRIVER_UNAVAILABLE};
    TEXT_FORMAT_VARARGS(inspection->driver.message, sizeof inspection->driver.message, format);
}

void inspection_finish(struct inspection *inspection, const struct process_end *end) {
    if (inspection->has_end && inspection->end.ending != ENDING_DONE)
        inspection_fail(inspection, "the inspector gave up: %s", inspection->end.message);
    else if (!inspection->has_end || !inspection->has_driver || end->garbled)
        inspection_fail(inspection, "the inspector %s", end->message);
    if (end->ending == ENDING_HUNG && !inspection->has_end)
        inspection->result = INSPECTION_HUNG;
    inspection->age = end->stall;
}

void inspection_release(struct inspection *inspection) {
    free(inspection->gpus);
    *inspection = (struct inspection){0};
}
