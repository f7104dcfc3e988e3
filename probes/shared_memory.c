// Checks that every bit of a block's shared memory can hold a 0 and a 1, and that no two words
// alias.

#include "probes/probe.h"

DECLARE_KERNEL(shared_memory);

static void reference(struct expectation *expected) {
    const uint32_t threads = expected->threads, words = expected->variant;
    for (uint32_t pattern = 0; pattern < 2; pattern++)
        for (int inverse = 0; inverse < 2; inverse++)
            for (uint32_t first = 0; first < words; first += threads) {
                EXPECT_CASE(expected, "%s %u, the %u bytes from offset %u",
                            inverse ? "inverse of pattern" : "pattern", pattern, 8 * threads,
                            8 * first);
                for (uint32_t i = 0; i < threads && first + i < words; i++) {
                    const uint64_t word = draw(expected->seed, pattern, first + i);
                    expect(expected, threads - 1 - i, inverse ? ~word : word);
                }
            }
}

static void plan_shared_memory(struct plan *plan) {
    const uint32_t bytes = plan->traits->platform.shared_limit;
    plan_add(plan, (struct kernel_test){.kernel = shared_memory_kernel,
                                        .reference = reference,
                                        .block = along_x(256),
                                        .variant = bytes / 8,
                                        .shared_bytes = bytes});
}

const struct probe shared_memory_probe = {.plan = plan_shared_memory};
