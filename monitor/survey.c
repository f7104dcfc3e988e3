#include "monitor/survey.h"

#include <errno.h>
#include <string.h>

static int add_gpu(struct survey *survey, const struct gpu_inspection *gpu) {
    if (survey->gpu_count == MAX_GPUS || !*gpu->identity.id ||
        gpu->identity.platform != survey->platform)
        return -EBADMSG;
    for (int32_t i = 0; i < survey->gpu_count; i++)
        if (strcmp(survey->gpus[i].identity.id, gpu->identity.id) == 0)
            return -EBADMSG;

    struct gpu_inspection *gpus =
        reallocarray(survey->gpus, (size_t)survey->gpu_count + 1, sizeof *gpus);
    if (!gpus)
        return -ENOMEM;
    survey->gpus = gpus;
    struct gpu_inspection *added = &gpus[survey->gpu_count++];
    *added = *gpu;
    if (!*added->identity.card)
        TEXT_SET(added->identity.card, gpu->identity.id);
    return 0;
}

int survey_take_message(struct survey *survey, const struct message *message) {
    if (survey->has_end)
        return -EBADMSG;
    if (message->type == MESSAGE_DRIVER && !survey->has_driver) {
        survey->driver = message->driver;
        survey->has_driver = true;
        return 0;
    }
    if (message->type == MESSAGE_END) {
        survey->end = message->end;
        survey->has_end = true;
        return 0;
    }
    return message->type == MESSAGE_GPU && survey->has_driver ? add_gpu(survey, &message->gpu)
                                                              : -EBADMSG;
}

void survey_fail(struct survey *survey, const char *format, ...) {
    survey->result = SURVEY_BROKEN;
    survey->gpu_count = 0;
    survey->driver = (struct driver_info){.status = DRIVER_UNAVAILABLE};
    va_list values;
    va_start(values, format);
    text_vformat(survey->driver.message, sizeof survey->driver.message, format, values);
    va_end(values);
}

void survey_take_end(struct survey *survey, const struct process_end *end) {
    char how[MESSAGE_SIZE];
    process_describe_end(end, how);
    if (survey->has_end && survey->end.ending != ENDING_DONE)
        survey_fail(survey, "the inspector gave up: %s", survey->end.message);
    else if (!survey->has_end || !survey->has_driver || end->fate != FATE_EXITED || end->code != 0)
        survey_fail(survey, "the inspector %s", how);
    if (end->fate == FATE_TIMED_OUT)
        survey->result = SURVEY_HUNG;
}

void survey_release(struct survey *survey) {
    free(survey->gpus);
    *survey = (struct survey){0};
}
