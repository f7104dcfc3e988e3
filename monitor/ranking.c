#include "monitor/ranking.h"

static bool gpu_is_worse(const struct gpu *gpu, const struct gpu *than) {
    return reason_is_worse(gpu->published.verdict.reason, than->published.verdict.reason);
}

// Lists the monitored GPUs, worst first. An insertion sort keeps equal GPUs in order of id, and is
// fast because nearly all are equal.
void ranking_init(struct ranking *ranking, const struct node *node) {
    ranking->count = 0;
    FOR_EACH_GPU (gpu, node) {
        if (!gpu_is_watched(node, gpu))
            continue;
        int32_t at = ranking->count++;
        for (; at > 0 && gpu_is_worse(gpu, ranking->gpus[at - 1]); at--)
            ranking->gpus[at] = ranking->gpus[at - 1];
        ranking->gpus[at] = gpu;
    }
}

int32_t ranking_position(const struct ranking *ranking, const struct gpu *gpu) {
    int32_t at = 0;
    while (at < ranking->count && ranking->gpus[at] != gpu)
        at++;
    return at;
}
