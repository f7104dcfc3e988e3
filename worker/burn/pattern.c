#include "worker/burn/pattern.h"

#include <assert.h>
#include <inttypes.h>

#include "probes/harness/mismatch.h"

DECLARE_KERNEL(sweep_write);
DECLARE_KERNEL(sweep_check);

struct pattern pattern_unique_words(uint64_t seed) {
    return (struct pattern){"own address", {draw(seed, 4, 0), draw(seed, 4, 1) | 1, 0}, 0};
}

struct pattern pattern_choose(uint64_t seed, uint32_t number) {
    const struct pattern kinds[] = {
        pattern_unique_words(seed),
        {"checkerboard", {0x5555555555555555U, 0, 1}, 0},
        {"walking bit", {(uint64_t)1 << seed % 64, 0, 1}, 0},
        {"random word", {draw(seed, 4, 2), 0, (uint32_t)(seed % 64)}, 0},
        {"solid", {0, 0, 0}, 0},
    };
    static_assert(ARRAY_SIZE(kinds) % ORDER_COUNT != 0, "each kind must come in each order");
    struct pattern pattern = kinds[number % ARRAY_SIZE(kinds)];
    pattern.order = (enum order)(number % ORDER_COUNT);
    return pattern;
}

bool pattern_load(struct device *device) {
    return device_load(device, sweep_write_kernel(), 0) &&
           device_load(device, sweep_check_kernel(), 0);
}

bool checker_begin(struct checker *checker, struct device *device, void *outcome) {
    *checker = (struct checker){device, outcome, 0};
    return device_fill(device, outcome, 0, sizeof *checker->outcome);
}

static uint32_t common_divisor(uint32_t one, uint32_t other) {
    return other == 0 ? one : common_divisor(other, one % other);
}

// The stride that visits every tile once in this order, modulo `tiles`.
static uint32_t step_of(enum order order, uint32_t tiles) {
    if (order != ORDER_SCATTERED)
        return order == ORDER_ASCENDING ? 1 : tiles - 1;
    uint32_t step = (uint32_t)(tiles * 0.618);
    while (common_divisor(step, tiles) != 1)
        step++;
    return step;
}

static bool launch(struct device *device, const void *kernel, struct memory_region region,
                   const struct pattern *pattern, struct sweep_args args) {
    const uint32_t tiles = (uint32_t)(region.bytes / TILE_BYTES);
    args.words = (uint64_t *)region.start;
    args.pattern = pattern->words;
    args.first_tile = pattern->order == ORDER_DESCENDING ? tiles - 1 : 0;
    args.tile_step = step_of(pattern->order, tiles);
    return device_check(
        device,
        hipLaunchKernel(kernel, along_x(tiles), along_x(SWEEP_THREADS), (void *[]){&args}, 0, NULL),
        "launching a kernel");
}

bool pattern_write(struct device *device, struct memory_region region,
                   const struct pattern *pattern, uint64_t first_index) {
    return launch(device, sweep_write_kernel(), region, pattern,
                  (struct sweep_args){.first_index = first_index});
}

bool pattern_check(struct checker *checker, struct memory_region region,
                   const struct pattern *pattern, uint64_t first_index) {
    checker->tiles += (uint32_t)(region.bytes / TILE_BYTES);
    return launch(checker->device, sweep_check_kernel(), region, pattern,
                  (struct sweep_args){.first_index = first_index, .outcome = checker->outcome});
}

void pattern_describe_cell(const char *what, const void *origin, const struct sweep_outcome *cell,
                           struct evidence *evidence) {
    const uint64_t wrong_bits = cell->expected ^ cell->actual;
    const uint64_t address =
        cell->address + (wrong_bits ? (uint64_t)__builtin_ctzll(wrong_bits) / 8 : 0);
    record_init(&evidence_record, evidence);
    TEXT_FORMAT(evidence->case_name, "%s, address 0x%" PRIx64 ", offset %" PRIu64, what, address,
                address - (uintptr_t)origin);
    evidence_set_values(evidence, cell->expected, cell->actual);
}

bool checker_found_wrong(const struct checker *checker, const char *what, const void *origin,
                         struct evidence *evidence) {
    struct sweep_outcome outcome;
    const uint32_t tiles = checker->tiles;
    if (!device_read(checker->device, &outcome, checker->outcome, sizeof outcome))
        return false;
    if (outcome.claimed) {
        pattern_describe_cell(what, origin, &outcome, evidence);
    } else if (outcome.tiles != tiles) {
        record_init(&evidence_record, evidence);
        TEXT_FORMAT(evidence->case_name, "%s, count of blocks that gave a result", what);
        evidence_set_values(evidence, tiles, outcome.tiles);
    }
    return outcome.claimed || outcome.tiles != tiles;
}
