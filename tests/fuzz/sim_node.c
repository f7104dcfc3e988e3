#include "platforms/sim/node.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct sim_node node;
    char error[MESSAGE_SIZE] = "";
    const int result = sim_node_parse((const char *)data, size, &node, error);
    assert_explained(result, error);
    for (int32_t i = 0; result == 0 && i < node.gpu_count; i++) {
        const struct sim_gpu *gpu = &node.gpus[i];
        assert(gpu->warp_size == 32 || gpu->warp_size == 64);
        assert(gpu->units >= 1 && gpu->units <= SIM_MAX_UNITS);
        // A fault that cannot strike would make a rehearsal pass.
        assert(gpu->fault.unit >= 0 && gpu->fault.unit < gpu->units);
        assert(gpu->fault.lane >= 0 && gpu->fault.lane < gpu->warp_size);
        assert(gpu->fault.bit >= 0 && gpu->fault.bit < 64);
        assert(gpu->fault.offset >= 0 && gpu->fault.offset < SIM_MEMORY_BYTES);
        assert(gpu->fault.rate >= 0 && gpu->fault.rate <= 1);
        assert_clean(gpu->model);
        assert_clean(gpu->uuid);
    }
    return 0;
}
