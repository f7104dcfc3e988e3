// Checks that copies to and from the host arrive intact and are visible to every unit, and measures
// their bandwidth.

#include <string.h>

#include "probes/harness/evidence.h"
#include "probes/probe.h"

DECLARE_KERNEL(arrival);

enum { ARRIVAL_WORDS = 4096, PIECES = 4, GROUP_WORDS = 1024 };

struct round_trip {
    struct probe_run *run;
    uint64_t *on_host, *on_device;
    size_t piece_words;
    uint64_t first, stride; // generate the words; see word_at()
};

static void arrival_reference(struct expectation *expected) {
    uint64_t *words = expect_inputs(expected, expected->variant);
    EXPECT_CASE(expected, "copy to the GPU, read by a kernel");
    for (uint32_t i = 0; i < expected->variant; i++) {
        words[i] = draw(expected->seed, 0, i);
        expect(expected, i % expected->threads, words[i]);
    }
}

static void plan_transfer(struct plan *plan) {
    plan_add(plan, (struct kernel_test){.kernel = arrival_kernel,
                                        .reference = arrival_reference,
                                        .block = along_x(4 * plan->traits->warp_size),
                                        .variant = ARRIVAL_WORDS,
                                        .blames_no_unit = true});
}

static uint64_t mixed(uint64_t sum) {
    return sum ^ sum >> 29;
}

// Cheaper than draw(), which would take ten times as long as the copies.
static uint64_t word_at(const struct round_trip *trip, size_t index) {
    return mixed(trip->first + index * trip->stride);
}

// Which bit of which word a selftest flips on the GPU.
static uint64_t injected_bit(const struct round_trip *trip) {
    return word_at(trip, PIECES * trip->piece_words);
}

// Times each piece separately. The fastest gives the bandwidth, since the link may be in a
// power-saving state at first.
static bool copy_in_pieces(const struct round_trip *trip, uint64_t *to, const uint64_t *from,
                           hipMemcpyKind kind, const char *rate) {
    struct device *device = trip->run->device;
    const size_t bytes = trip->piece_words * sizeof *to;
    for (size_t at = 0; at < PIECES * trip->piece_words; at += trip->piece_words) {
        double seconds = 0;
        if (!device_start_clock(device) ||
            !device_check(device, hipMemcpyAsync(to + at, from + at, bytes, kind, device->stream),
                          "copying") ||
            !device_stop_clock(device, &seconds))
            return false;
        probe_run_measure(trip->run, rate, RATE_BYTES, (double)bytes, seconds);
    }
    return true;
}

// These two take most of the probe's time. Running sums and groups of a fixed size spare each
// word a multiplication and a branch.
static void write_words(struct round_trip trip) {
    for (size_t first = 0; first < PIECES * trip.piece_words; first += GROUP_WORDS) {
        uint64_t sum = trip.first + first * trip.stride;
        for (size_t i = 0; i < GROUP_WORDS; i++, sum += trip.stride)
            trip.on_host[first + i] = mixed(sum);
    }
}

// The first word of the first group with a wrong one, or the count of words.
static size_t find_wrong_group(struct round_trip trip) {
    size_t first = 0;
    for (; first < PIECES * trip.piece_words; first += GROUP_WORDS) {
        uint64_t sum = trip.first + first * trip.stride, wrong = 0;
        for (size_t i = 0; i < GROUP_WORDS; i++, sum += trip.stride)
            wrong |= trip.on_host[first + i] ^ mixed(sum);
        if (wrong)
            break;
    }
    return first;
}

static bool copy_to_gpu_and_back(const struct round_trip *trip) {
    const size_t words = PIECES * trip->piece_words;
    write_words(*trip);
    if (!copy_in_pieces(trip, trip->on_device, trip->on_host, hipMemcpyHostToDevice, "to_device"))
        return false;
    if (trip->run->request->selftest &&
        !device_corrupt(trip->run->device, trip->on_device, words, injected_bit(trip)))
        return false;
    memset(trip->on_host, POISON_BYTE, words * sizeof *trip->on_host);
    return copy_in_pieces(trip, trip->on_host, trip->on_device, hipMemcpyDeviceToHost, "to_host");
}

static void check_returned_words(const struct round_trip *trip) {
    struct probe_report *report = &trip->run->report;
    report->cases += PIECES;
    report->results_checked += (int64_t)(PIECES * trip->piece_words);
    for (size_t i = find_wrong_group(*trip); i < PIECES * trip->piece_words; i++)
        if (trip->on_host[i] != word_at(trip, i)) {
            TEXT_FORMAT(report->evidence.case_name, "copy to the GPU and back, offset %zu", 8 * i);
            evidence_set_values(&report->evidence, word_at(trip, i), trip->on_host[i]);
            trip->run->found_injection =
                i == injected_bit(trip) / 64 % (PIECES * trip->piece_words);
            probe_run_fail(trip->run);
            return;
        }
}

static void run_transfer(struct probe_run *run) {
    struct device *device = run->device;
    size_t available = 0;
    if (!device_available(device, &available))
        return;
    // Pinning the host's memory takes longer than copying it, so a quick round pins little.
    const bool full = run->request->level == LEVEL_FULL && !run->request->beside_job;
    const size_t bytes =
        full && available >= (size_t)256 << 20 ? (size_t)64 << 20 : (size_t)4 << 20;
    if (!device_reserve(device, bytes, bytes))
        return;

    const uint64_t seed = (uint64_t)run->request->seed;
    const struct round_trip trip = {.run = run,
                                    .on_host = device->staging,
                                    .on_device = device->workspace,
                                    .piece_words = bytes / PIECES / 8,
                                    .first = draw(seed, 2, 0),
                                    .stride = draw(seed, 2, 1) | 1};
    if (copy_to_gpu_and_back(&trip))
        check_returned_words(&trip);
}

const struct probe transfer_probe = {
    .plan = plan_transfer, .run = run_transfer, .run_injects_fault = true};
