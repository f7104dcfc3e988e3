#include "monitor/burn/judgement.h"

#include <math.h>

#include "monitor/burn/linking.h"

struct field_of_gpus {
    struct pace paces[MAX_KNOWN_GPUS]; // those that were linked come first
    struct gpu *gpus[MAX_KNOWN_GPUS];
    int32_t count, linked;
};

static void add_finishers(const struct burn *burn, bool linked, struct field_of_gpus *field) {
    FOR_EACH_STINT (stint, gpu, burn) {
        if (stint->stage != STAGE_DONE || stint->linked != linked)
            continue;
        field->gpus[field->count] = gpu;
        field->paces[field->count++] =
            (struct pace){gpu->identity, gpu->presence.telemetry.readings, stint->diary.cycles,
                          diary_rates_to_json(&stint->diary)};
        field->linked += linked;
    }
}

static void compare_gpus(const struct yardstick *yardstick, const struct field_of_gpus *field) {
    char message[MESSAGE_SIZE];
    for (int32_t i = 0; i < field->count; i++) {
        const struct pace *pace = &field->paces[i];
        if (pace_is_behind(pace, field->paces, field->count, "the node's other GPUs", message) ||
            (yardstick && pace_is_behind(pace, yardstick->gpus, yardstick->gpu_count,
                                         "the GPUs in --expect", message)))
            speed_declare_slow(&field->gpus[i]->health.speed, message);
    }
}

static void blame_slow_link(const struct burn *burn, struct gpu *gpu, const struct link *link) {
    const struct yardstick *yardstick = burn->order.yardstick;
    double usual[2];
    for (int by_kernels = 0; by_kernels < 2; by_kernels++)
        usual[by_kernels] =
            fmax(links_usual_rate(&burn->links, link, by_kernels),
                 yardstick ? links_usual_rate(&yardstick->links, link, by_kernels) : NAN);
    const bool by_kernels = !is_slow_by_rate(link->bytes_per_second, usual[false]);
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "the link from %s to %s carries %.3g GB/s%s, against %.3g for its kind",
                link->from, link->to,
                (by_kernels ? link->kernel_bytes_per_second : link->bytes_per_second) / 1e9,
                by_kernels ? " for kernels" : "", usual[by_kernels] / 1e9);
    speed_declare_slow(&gpu->health.speed, message);
}

static void compare_links(struct burn *burn) {
    links_compare(&burn->links, &burn->links);
    if (burn->order.yardstick)
        links_compare(&burn->links, &burn->order.yardstick->links);
    linking_find_culprits(burn, LINK_BIT(LINK_SLOW));
    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->end.answers_for)
            blame_slow_link(burn, gpu, stint->end.answers_for);
}

void burn_judge(struct burn *burn, struct moment now) {
    const struct yardstick *yardstick = burn->order.yardstick;
    struct field_of_gpus field = {.count = 0};
    add_finishers(burn, true, &field);
    add_finishers(burn, false, &field);

    linking_blame(burn, now);
    compare_gpus(yardstick, &field);
    compare_links(burn);
    if (yardstick)
        yardstick_find_lack(yardstick, burn->node, field.paces, field.linked, &burn->links,
                            burn->node->scope.lack);
    for (int32_t i = 0; i < field.count; i++)
        json_decref(field.paces[i].rates);
}
