// Checks sums over logical warps: ours, by shuffles and through shared memory, and the vendor
// library's. The library may add in any order, so it gets inputs whose sum is the same in every
// order.

#include <math.h>
#include <string.h>

#include "kernels/warp_reduce.h"
#include "probes/numbers.h"
#include "probes/probe.h"

DECLARE_KERNEL(reduce_by_shuffle);
DECLARE_KERNEL(reduce_by_shared_memory);
#ifdef GPUVET_LIBRARY
DECLARE_KERNEL(reduce_by_library);
#endif

enum { MOST_LANES = 64 };

struct method {
    const char *name;
    bool to_all;
    bool in_our_order;
};

static const char *const input_kind_names[INPUT_KINDS] = {"dense", "sparse", "random"};

static const struct number_format *const formats[] = {
    &int8_format,   &uint8_format, &int32_format,   &float_format,
    &double_format, &half_format,  &bfloat16_format};

// The inputs of a whole block, for one number format and one kind of input.
struct sum_inputs {
    struct expectation *expected;
    struct method method;
    const struct number_format *format;
    enum input_kind input_kind;
    uint32_t size;
    uint32_t draws;
    uint64_t *values, *second_fields, *controls;
};

static uint64_t next_bits(struct sum_inputs *sums) {
    return draw(sums->expected->seed, 0, sums->draws++);
}

// A value so small that 64 of them add up exactly, and an int does not overflow. Bytes may wrap.
static uint64_t dense_value(const struct number_format *format, uint64_t bits) {
    if (format->bits == 8)
        return bits & 0xff;
    const uint64_t limit = (uint64_t)1 << (format->fraction_bits ? format->fraction_bits - 5 : 24);
    const int64_t value = (int64_t)(bits % (2 * limit + 1)) - (int64_t)limit;
    return format->fraction_bits ? number_encode(format, (double)value) : (uint32_t)value;
}

// A value that uses every bit of its format. Its exponent, near one that `scale` picks, is far
// enough from both limits that sums stay normal after cancellation or `carries` carries.
static uint64_t precise_value(const struct number_format *format, uint32_t carries, uint64_t scale,
                              uint64_t bits) {
    if (format->fraction_bits == 0)
        return format->bits == 8 ? bits & 0xff : (uint32_t)((int32_t)bits / 2);
    const uint32_t lowest = format->fraction_bits + 1;
    const uint32_t highest = 2 * (uint32_t)number_max_exponent(format) - 3 - carries;
    const uint64_t exponent = lowest + scale % (highest - lowest + 1) + (bits >> 60 & 3);
    const uint64_t fraction = bits & (((uint64_t)1 << format->fraction_bits) - 1);
    return bits >> 63 << (format->bits - 1) | exponent << format->fraction_bits | fraction;
}

// A multiple of the power of two that `scale` picks, with as many bits as leave room for the
// carries: no sum is rounded, whatever its order.
static uint64_t exact_value(const struct number_format *format, uint32_t carries, uint64_t scale,
                            uint64_t bits) {
    const int lowest = 1 - number_max_exponent(format);
    const int highest = number_max_exponent(format) - (int)format->fraction_bits - 1;
    const int exponent = lowest + (int)(scale % (uint64_t)(highest - lowest + 1));
    const uint64_t multiple = 1 + bits % ((uint64_t)1 << (format->fraction_bits + 1 - carries));
    return number_encode(format,
                         ldexp(bits >> 63 ? -(double)multiple : (double)multiple, exponent));
}

static void fill_random(struct sum_inputs *sums, uint64_t *lanes) {
    const uint64_t scale = next_bits(sums);
    const uint32_t carries = 32 - (uint32_t)__builtin_clz(sums->size - 1);
    for (uint32_t lane = 0; lane < sums->size; lane++)
        lanes[lane] = sums->method.in_our_order
                          ? precise_value(sums->format, carries, scale, next_bits(sums))
                          : exact_value(sums->format, carries, scale, next_bits(sums));
}

static void fill_values(struct sum_inputs *sums, uint64_t *lanes) {
    if (sums->input_kind == INPUT_DENSE) {
        for (uint32_t lane = 0; lane < sums->size; lane++)
            lanes[lane] = dense_value(sums->format, next_bits(sums));
        return;
    }
    const uint64_t scale = next_bits(sums), one = next_bits(sums) % sums->size;
    const uint64_t other = (one + 1 + next_bits(sums) % (sums->size - 1)) % sums->size;
    lanes[one] = precise_value(sums->format, 1, scale, next_bits(sums));
    lanes[other] = precise_value(sums->format, 1, scale, next_bits(sums));
}

static void fill_inputs(struct sum_inputs *sums) {
    // One count for the whole block, so that the name of a case can state it.
    const uint64_t valid = 1 + next_bits(sums) % sums->size;
    for (uint32_t first = 0; first < sums->expected->threads; first += sums->size) {
        fill_values(sums, sums->values + first);
        fill_values(sums, sums->second_fields + first);
        for (uint32_t lane = 0; lane < sums->size; lane++) {
            const uint64_t bits = next_bits(sums);
            const bool head = lane == 0 || bits % 4 == 0;
            const bool tail = lane == sums->size - 1 || bits / 4 % 4 == 0;
            sums->controls[first + lane] =
                valid | (head ? CONTROL_HEAD : 0U) | (tail ? CONTROL_TAIL : 0U);
        }
    }
}

// Adds in the same order as our kernels: neighbours, then neighbouring pairs, and so on.
static uint64_t sum_of(const struct sum_inputs *sums, const uint64_t *values, uint32_t count) {
    uint64_t parts[MOST_LANES];
    memcpy(parts, values, count * sizeof *parts);
    for (uint32_t reach = 1; reach < count; reach *= 2)
        for (uint32_t lane = 0; lane + reach < count; lane += 2 * reach)
            parts[lane] = number_add(sums->format, parts[lane], parts[lane + reach]);
    return parts[0];
}

static void start_case(struct sum_inputs *sums, const char *sum, uint32_t valid) {
    EXPECT_CASE(sums->expected, "%s, %s %s, %u of %u lanes, by %s", sum,
                input_kind_names[sums->input_kind], sums->format->name, valid, sums->size,
                sums->method.name);
}

static void expect_total(struct sum_inputs *sums, uint32_t valid, bool to_all) {
    start_case(sums, to_all ? "sum to all" : "sum", valid);
    for (uint32_t first = 0; first < sums->expected->threads; first += sums->size) {
        const uint64_t total = sum_of(sums, sums->values + first, valid);
        for (uint32_t lane = 0; lane < (to_all ? sums->size : 1); lane++)
            expect(sums->expected, first + lane, total);
    }
}

static void expect_pairs(struct sum_inputs *sums) {
    start_case(sums, "sum of pairs", sums->size);
    for (uint32_t first = 0; first < sums->expected->threads; first += sums->size) {
        expect(sums->expected, first, sum_of(sums, sums->values + first, sums->size));
        expect(sums->expected, first, sum_of(sums, sums->second_fields + first, sums->size));
    }
}

static void expect_in_place(struct sum_inputs *sums) {
    start_case(sums, "sum in place", sums->size);
    for (uint32_t first = 0; first < sums->expected->threads; first += sums->size)
        expect(sums->expected, first, sum_of(sums, sums->second_fields + first, sums->size));
}

static void expect_segments(struct sum_inputs *sums, const char *name, const uint64_t *values,
                            bool by_heads) {
    start_case(sums, name, sums->size);
    const uint32_t threads = sums->expected->threads;
    for (uint32_t start = 0, next = 1; next <= threads; next++) {
        if (next < threads && !(by_heads ? sums->controls[next] & CONTROL_HEAD
                                         : sums->controls[next - 1] & CONTROL_TAIL))
            continue;
        expect(sums->expected, start, sum_of(sums, values + start, next - start));
        start = next;
    }
}

static void expect_totals(struct sum_inputs *sums, uint32_t valid) {
    expect_total(sums, valid, false);
    if (sums->method.to_all)
        expect_total(sums, valid, true);
}

static void expect_all_forms(struct sum_inputs *sums) {
    if (sums->input_kind == INPUT_RANDOM) {
        for (uint32_t first = 0; first < sums->expected->threads; first += sums->size)
            fill_random(sums, sums->values + first);
        expect_totals(sums, sums->size);
        return;
    }
    fill_inputs(sums);
    expect_totals(sums, sums->size);
    expect_totals(sums, sums->size - 1);
    expect_totals(sums, sums->controls[0] & CONTROL_VALID);
    expect_pairs(sums);
    expect_segments(sums, "head-segmented sum", sums->values, true);
    expect_segments(sums, "tail-segmented sum", sums->values, false);
    if (sums->format == &int32_format) {
        expect_segments(sums, "head-segmented sum with byte flags", sums->second_fields, true);
        expect_segments(sums, "tail-segmented sum with byte flags", sums->second_fields, false);
        expect_in_place(sums);
    }
}

static size_t count_input_kinds(const struct number_format *format) {
    return format->fraction_bits ? INPUT_KINDS : INPUT_RANDOM;
}

static void expect_sums(struct expectation *expected, struct method method) {
    const size_t threads = expected->threads;
    size_t rounds = 0;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        rounds += count_input_kinds(formats[i]);
    uint64_t *rows = expect_inputs(expected, rounds * REDUCE_ROWS * threads);
    struct sum_inputs sums = {.expected = expected, .method = method, .size = expected->variant};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        for (size_t input_kind = 0; input_kind < count_input_kinds(formats[i]); input_kind++) {
            sums.format = formats[i];
            sums.input_kind = (enum input_kind)input_kind;
            sums.values = rows + ROW_VALUE * threads;
            sums.second_fields = rows + ROW_SECOND_FIELD * threads;
            sums.controls = rows + ROW_CONTROL * threads;
            rows += REDUCE_ROWS * threads;
            expect_all_forms(&sums);
        }
}

static void shuffle_reference(struct expectation *expected) {
    expect_sums(expected, (struct method){"shuffles", .to_all = true, .in_our_order = true});
}

static void shared_memory_reference(struct expectation *expected) {
    expect_sums(expected, (struct method){"shared memory", .to_all = true, .in_our_order = true});
}

static void add_sizes(struct plan *plan, struct kernel_test test, bool packs_warps) {
    static const uint32_t sizes[] = {2, 4, 8, 16, 32, 64, 3, 7, 15, 37, 61};
    const uint32_t width = plan->traits->warp_size;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        const uint32_t size = sizes[i];
        if (size > width)
            continue;
        if (width % size == 0)
            test.block = along_x(4 * size > width ? 4 * size : width);
        else
            test.block = along_x(packs_warps ? width / size * size : size);
        test.variant = size;
        test.shared_bytes = test.block.x * REDUCE_SHARED_PER_THREAD;
        plan_add(plan, test);
    }
}

#ifdef GPUVET_LIBRARY
static void library_reference(struct expectation *expected) {
    expect_sums(expected, (struct method){LIBRARY_NAME, .to_all = LIBRARY_SUMS_TO_ALL});
}
#endif

static void plan_warp_reduce(struct plan *plan) {
    struct kernel_test test = {.kernel = reduce_by_shuffle_kernel, .reference = shuffle_reference};
    add_sizes(plan, test, true);
    test = (struct kernel_test){.kernel = reduce_by_shared_memory_kernel,
                                .reference = shared_memory_reference};
    add_sizes(plan, test, true);
#ifdef GPUVET_LIBRARY
    test = (struct kernel_test){.kernel = reduce_by_library_kernel, .reference = library_reference};
    add_sizes(plan, test, LIBRARY_PACKS_WARPS);
#endif
}

const struct probe warp_reduce_probe = {.plan = plan_warp_reduce};
