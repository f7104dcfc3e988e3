#include "probes/slots.h"

static void expect_phase(struct expectation *expected, uint32_t size, uint32_t bytes,
                         uint32_t stream) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * bytes);
    for (uint32_t first = 0; first < expected->threads; first += size) {
        const uint32_t end = expected->threads - first < size ? expected->threads : first + size;
        uint64_t sum = 0;
        for (uint32_t writer = first; writer < end; writer++)
            sum += (draw(expected->seed, stream, writer) & mask) * (2 * writer + 1);
        for (uint32_t reader = first; reader < end; reader++)
            expect(expected, reader, sum);
    }
}

void expect_slots(struct expectation *expected, const char *barrier, uint32_t size, uint32_t phases,
                  uint32_t *stream) {
    static const char *const memories[] = {"shared", "global"};
    for (size_t memory = 0; memory < ARRAY_SIZE(memories); memory++)
        for (uint32_t bytes = 1; bytes <= 4; bytes *= 2)
            for (uint32_t phase = 0; phase < phases; phase++) {
                EXPECT_CASE(expected, "%s of %u, sum of %u-byte slots in %s memory, phase %u",
                            barrier, size, bytes, memories[memory], phase);
                expect_phase(expected, size, bytes, (*stream)++);
            }
}
