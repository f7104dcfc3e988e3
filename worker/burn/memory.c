#include "worker/burn/memory.h"

#include <assert.h>
#include <sys/param.h>

#define MIB(count) ((size_t)(count) << 20)
#define LARGEST_REGION (SWEEP_MOST_TILES * TILE_BYTES)
#define ROOM_FOR_PROBES MIB(512)
#define TRAFFIC_BYTES MIB(1024)

// Round trips of background copies in a slice. With more than the maximum, the runtime's queue
// fills and blocks the host.
enum { FIRST_ROUND_TRIPS = 24, MOST_ROUND_TRIPS = 256 };

static size_t whole_tiles(size_t bytes) {
    return bytes / TILE_BYTES * TILE_BYTES;
}

static size_t bytes_held(const struct burn_memory *memory) {
    size_t bytes = 0;
    for (size_t i = 0; i < memory->count; i++)
        bytes += memory->regions[i].bytes;
    return bytes;
}

// How many more bytes the burn may allocate: what is free, within its limit.
static bool find_room(const struct burn_memory *memory, size_t *room) {
    struct device *device = memory->device;
    size_t available = 0;
    const size_t ours = bytes_held(memory) + device->workspace_bytes;
    if (!device_available(device, &available))
        return false;
    *room = MIN(available - device->workspace_bytes, memory->limit - MIN(ours, memory->limit));
    return true;
}

// Allocates up to `wanted` bytes. A runtime cannot allocate all that it reports as free, so halve
// the request on each failure.
static bool allocate_regions(struct burn_memory *memory, size_t wanted) {
    size_t bytes = LARGEST_REGION;
    while (memory->count < MAX_REGIONS - 1 && (bytes = whole_tiles(MIN(bytes, wanted))) > 0) {
        void *start = NULL;
        const hipError_t error = hipMalloc(&start, bytes);
        if (error == hipErrorOutOfMemory) {
            bytes /= 2;
        } else if (device_check(memory->device, error, "allocating memory")) {
            memory->regions[memory->count++] = (struct memory_region){start, bytes};
            wanted -= bytes;
        } else {
            return false;
        }
    }
    return true;
}

static size_t limit_of(const struct probe_request *request, const struct device *device) {
    const size_t card = request->card_bytes == UNKNOWN ? SIZE_MAX : (size_t)request->card_bytes;
    const bool shared = device->traits.platform.has_hosts_memory && request->host_bytes != UNKNOWN;
    return shared ? MIN(card, (size_t)request->host_bytes) : card;
}

bool memory_open(struct burn_memory *memory, struct device *device,
                 const struct probe_request *request) {
    size_t room = 0;
    memory->device = device;
    memory->limit = limit_of(request, device);
    memory->round_trips = FIRST_ROUND_TRIPS;
    const bool opened =
        pattern_load(device) && device_reserve(device, 2 * TILE_BYTES, 0) &&
        device_check(device, hipStreamCreateWithFlags(&memory->side, hipStreamNonBlocking),
                     "making a stream") &&
        device_check(device, hipEventCreate(&memory->copied), "making an event") &&
        find_room(memory, &room) && allocate_regions(memory, room - MIN(room / 2, ROOM_FOR_PROBES));
    memory->kept = memory->count;
    return opened;
}

bool memory_hold_all(struct burn_memory *memory, bool all) {
    size_t room = 0;
    if (all && memory->count == memory->kept)
        return find_room(memory, &room) && allocate_regions(memory, room);
    while (!all && memory->count > memory->kept)
        if (!device_check(memory->device, hipFree(memory->regions[--memory->count].start),
                          "freeing memory"))
            return false;
    return true;
}

struct sweep {
    struct memory_region regions[MAX_REGIONS];
    size_t count, bytes;
    const char *origin; // the lowest address
};

// Lists the memory to sweep: all that we hold, and the probes' workspace, which is unused between
// plans. The workspace's first tile is left out to hold the outcome; the memory probe tests it in
// each round.
static void list_regions(const struct burn_memory *memory, struct sweep *sweep) {
    const struct device *device = memory->device;
    const struct memory_region workspace = {
        (char *)device->workspace + TILE_BYTES,
        whole_tiles(MIN(device->workspace_bytes - TILE_BYTES, LARGEST_REGION))};
    *sweep = (struct sweep){.origin = device->workspace};
    for (size_t i = 0; i <= memory->count; i++) {
        const struct memory_region region = i == 0 ? workspace : memory->regions[i - 1];
        if ((uintptr_t)region.start < (uintptr_t)sweep->origin)
            sweep->origin = region.start;
        sweep->regions[sweep->count++] = region;
        sweep->bytes += region.bytes;
    }
}

static bool write_or_check_all(struct checker *checker, const struct sweep *sweep,
                               const struct pattern *pattern, bool checking) {
    for (size_t i = 0; i < sweep->count; i++) {
        const size_t at = pattern->order == ORDER_DESCENDING ? sweep->count - 1 - i : i;
        const uint64_t first_index = at * (LARGEST_REGION / sizeof(uint64_t));
        if (checking ? !pattern_check(checker, sweep->regions[at], pattern, first_index)
                     : !pattern_write(checker->device, sweep->regions[at], pattern, first_index))
            return false;
    }
    return true;
}

static bool inject_bit_flip(struct device *device, const struct sweep *sweep, uint64_t seed,
                            char planted[GPU_NAME_SIZE]) {
    const struct memory_region region = sweep->regions[draw(seed, 5, 0) % sweep->count];
    assert(region.bytes > 0);
    const uint64_t bit = draw(seed, 5, 1) % (region.bytes * 8);
    text_format(planted, GPU_NAME_SIZE, "offset %zu",
                (size_t)((uintptr_t)region.start + bit / 8 - (uintptr_t)sweep->origin));
    return device_corrupt(device, (uint64_t *)region.start, region.bytes / sizeof(uint64_t), bit);
}

static bool report_check(const struct checker *checker, struct probe_run *run, const char *what,
                         const void *origin, size_t bytes) {
    if (checker_found_wrong(checker, what, origin, &run->report.evidence))
        probe_run_fail(run);
    run->report.cases++;
    run->report.results_checked += (int64_t)(bytes / sizeof(uint64_t));
    return run->report.result == RESULT_PASS && !run->device->failed;
}

void memory_sweep(struct burn_memory *memory, struct probe_run *run, char planted[GPU_NAME_SIZE]) {
    struct device *device = run->device;
    const uint64_t seed = (uint64_t)run->request->seed;
    struct pattern pattern = pattern_choose(seed, memory->sweeps++);
    struct sweep sweep;
    list_regions(memory, &sweep);
    struct checker checker;
    double seconds[2] = {0};
    for (int inverse = 0; inverse < 2; inverse++, pattern.words.base = ~pattern.words.base) {
        char what[GPU_NAME_SIZE];
        TEXT_FORMAT(what, "all memory, %s%s", pattern.name, inverse ? ", inverse" : "");
        if (!checker_begin(&checker, device, device->workspace) || !device_start_clock(device) ||
            !write_or_check_all(&checker, &sweep, &pattern, false) ||
            (planted && !inverse && !inject_bit_flip(device, &sweep, seed, planted)) ||
            !write_or_check_all(&checker, &sweep, &pattern, true) ||
            !device_stop_clock(device, &seconds[inverse]) ||
            !report_check(&checker, run, what, sweep.origin, sweep.bytes))
            return;
    }
    memory->tested_bytes = MAX(memory->tested_bytes, sweep.bytes);
    probe_run_measure(run, "memory", RATE_BYTES, 4.0 * (double)sweep.bytes,
                      seconds[0] + seconds[1]);
}

// One of the two buffers between which the background copies go.
static struct memory_region traffic_half(const struct burn_memory *memory, int which) {
    if (memory->kept == 0)
        return (struct memory_region){0};
    const size_t bytes = whole_tiles(MIN(memory->regions[0].bytes / 2, TRAFFIC_BYTES));
    return (struct memory_region){memory->regions[0].start + (size_t)which * bytes, bytes};
}

void memory_start_traffic(struct burn_memory *memory, struct probe_run *run) {
    struct device *device = run->device;
    const size_t bytes = traffic_half(memory, 0).bytes;
    const int copies = 2 * (device->traits.platform.emulated ? 1 : memory->round_trips);
    double seconds = 0;
    memory->traffic = pattern_unique_words((uint64_t)run->request->seed);
    bool going = bytes > 0 && device_start_clock(device) &&
                 pattern_write(device, traffic_half(memory, 0), &memory->traffic, 0) &&
                 device_stop_clock(device, &seconds);
    for (int i = 0; i < copies && going; i++)
        going = device_check(device,
                             hipMemcpyAsync(traffic_half(memory, 1 - i % 2).start,
                                            traffic_half(memory, i % 2).start, bytes,
                                            hipMemcpyDeviceToDevice, memory->side),
                             "copying");
    // A burn totals only the amount of this rate, so its time is a nominal 1 s.
    if (going && device_check(device, hipEventRecord(memory->copied, memory->side), "copying"))
        probe_run_measure(run, "traffic", RATE_BYTES, 2.0 * (copies + 1) * (double)bytes, 1);
}

// Adjusts the number of copies for the next slice, so that they take about as long as the kernels
// beside them.
static void adjust_round_trips(struct burn_memory *memory) {
    const int trips = memory->round_trips;
    const bool ended_first = hipEventQuery(memory->copied) == hipSuccess;
    memory->round_trips =
        ended_first ? MIN(trips + trips / 4 + 1, MOST_ROUND_TRIPS) : trips - (trips + 2) / 4;
}

// One check at the end is enough, since each copy passes on any bit that an earlier one corrupted.
void memory_end_traffic(struct burn_memory *memory, struct probe_run *run) {
    struct device *device = run->device;
    const struct memory_region half = traffic_half(memory, 0);
    struct checker checker;
    double seconds = 0;
    adjust_round_trips(memory);
    if (half.bytes > 0 && checker_begin(&checker, device, device->workspace) &&
        device_start_clock(device) &&
        device_check(device, hipStreamWaitEvent(NULL, memory->copied, 0), "copying") &&
        pattern_check(&checker, half, &memory->traffic, 0) && device_stop_clock(device, &seconds))
        report_check(&checker, run, "copies beside other work", half.start, half.bytes);
}
