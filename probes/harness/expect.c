#include "probes/harness/expect.h"

enum { TRACE_GROWTH = 1024 };

void expect_name_case(struct expected_trace *trace, const char *format, ...) {
    va_list values;
    va_start(values, format);
    text_vformat(trace->current_name, sizeof trace->current_name, format, values);
    va_end(values);
    trace->current_start = trace->length;
}

void expect_trace_value(struct expected_trace *trace, uint64_t value) {
    if (trace->length % TRACE_GROWTH == 0)
        trace->values = must_resize(trace->values, trace->length + TRACE_GROWTH, sizeof value);
    if (trace->length == trace->wanted && trace->length == trace->current_start)
        TEXT_SET(trace->name, trace->current_name);
    else if (trace->length == trace->wanted)
        TEXT_FORMAT(trace->name, "%s, value %u", trace->current_name,
                    trace->length - trace->current_start + 1);
    trace->values[trace->length++] = value;
}

uint64_t *expect_inputs(struct expectation *expected, size_t words) {
    struct planned_trial *planned = expected->planned;
    free(planned->inputs);
    planned->inputs = must_allocate(words, sizeof *planned->inputs);
    planned->input_words = words;
    return planned->inputs;
}

void expect_trace(struct planned_trial *planned, const struct device_traits *traits, dim3 grid,
                  uint32_t block_index, struct expected_trace *trace) {
    const struct trial *trial = &planned->trial;
    struct expectation expected = {
        .traits = traits,
        .seed = planned->seed,
        .variant = trial->variant,
        .warp_size = traits->warp_size,
        .threads = volume(trial->block),
        .block = trial->block,
        .grid = grid,
        .block_index = block_index,
        .planned = planned,
        .trace = trace,
    };
    if (!planned->digests)
        planned->digests = must_allocate(expected.threads, sizeof *planned->digests);
    for (uint32_t thread = 0; thread < expected.threads; thread++)
        planned->digests[thread] = digest_start(planned->seed);
    if (trace)
        trace->length = 0;
    trial->reference(&expected);
    planned->cases = expected.cases;
}

void expect_digests(struct planned_trial *planned, const struct device_traits *traits, dim3 grid,
                    uint32_t block_index) {
    expect_trace(planned, traits, grid, block_index, NULL);
}
