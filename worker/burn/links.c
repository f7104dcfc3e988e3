#include "worker/burn/links.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "worker/burn/pattern.h"
#include "worker/gpu.h"

enum {
    REPEATS = 3, // the fastest counts, since the link may be in power saving at first
    HOST = -1,   // in place of a GPU's number
};

#define PEER_BYTES ((size_t)256 << 20)
#define HOST_BYTES ((size_t)64 << 20)

// The events and buffers on one GPU.
struct gpu_buffers {
    hipEvent_t started, stopped;
    struct memory_region out, in;
    void *outcome;
};

struct link_test {
    const struct probe_request *request;
    struct device device; // has the timing events of the selected GPU
    struct gpu_buffers buffers[MAX_GPUS];
    size_t bytes;
    uint32_t patterns;
    struct link link; // the one under way
};

static bool select_gpu(struct link_test *test, int gpu) {
    test->device.started = test->buffers[gpu].started;
    test->device.stopped = test->buffers[gpu].stopped;
    return device_check(&test->device, hipSetDevice(gpu), "choosing a GPU");
}

static bool allocate_buffers(struct link_test *test, int gpu) {
    struct device *device = &test->device;
    struct gpu_buffers *buffers = &test->buffers[gpu];
    void *memory = NULL;
    if (!select_gpu(test, gpu) ||
        !device_check(device, hipEventCreate(&buffers->started), "opening the GPU") ||
        !device_check(device, hipEventCreate(&buffers->stopped), "opening the GPU") ||
        !pattern_load(device) ||
        !device_check(device, hipMalloc(&memory, 2 * test->bytes + TILE_BYTES),
                      "allocating memory"))
        return false;
    buffers->out = (struct memory_region){memory, test->bytes};
    buffers->in = (struct memory_region){buffers->out.start + test->bytes, test->bytes};
    buffers->outcome = buffers->in.start + test->bytes;
    return true;
}

static struct pattern next_pattern(struct link_test *test) {
    return pattern_unique_words(draw((uint64_t)test->request->seed, 8, test->patterns++));
}

// Waits for what has been queued since the clock was started.
static bool wait_and_time(struct link_test *test, size_t bytes, double *best_rate) {
    double seconds = 0;
    const bool finished = device_stop_clock(&test->device, &seconds);
    if (finished && best_rate)
        *best_rate = fmax(*best_rate, (double)bytes / seconds);
    return finished;
}

static bool write_from(struct link_test *test, int gpu, struct memory_region region,
                       const struct pattern *pattern, double *best_rate) {
    return select_gpu(test, gpu) && device_start_clock(&test->device) &&
           pattern_write(&test->device, region, pattern, 0) &&
           wait_and_time(test, region.bytes, best_rate);
}

static bool check_from(struct link_test *test, int gpu, struct memory_region region,
                       const struct pattern *pattern, const char *how) {
    struct checker checker;
    if (select_gpu(test, gpu) &&
        checker_begin(&checker, &test->device, test->buffers[gpu].outcome) &&
        device_start_clock(&test->device) && pattern_check(&checker, region, pattern, 0) &&
        wait_and_time(test, region.bytes, NULL) &&
        checker_found_wrong(&checker, how, region.start, &test->link.evidence))
        test->link.result = LINK_FAIL;
    return test->link.result == LINK_PASS && !test->device.failed;
}

// Moves data from one GPU to the other by a copy, by a kernel's reads and by a kernel's writes, and
// checks each.
static bool check_peer_transfers(struct link_test *test, int from, int to) {
    struct device *device = &test->device;
    struct link *link = &test->link;
    const struct memory_region out = test->buffers[from].out, in = test->buffers[to].in;
    const struct pattern sent = next_pattern(test), written = next_pattern(test);
    return write_from(test, from, out, &sent, NULL) && device_start_clock(device) &&
           device_check(device, hipMemcpyPeerAsync(in.start, to, out.start, from, out.bytes, NULL),
                        "copying") &&
           wait_and_time(test, out.bytes, &link->bytes_per_second) &&
           check_from(test, to, in, &sent, "copy by the engines") &&
           check_from(test, to, out, &sent, "read by a kernel") &&
           write_from(test, from, in, &written, &link->kernel_bytes_per_second) &&
           check_from(test, to, in, &written, "written by a kernel");
}

static bool has_peer_access(struct link_test *test, int from, int to) {
    int can = 0;
    return device_check(&test->device, hipDeviceCanAccessPeer(&can, from, to),
                        "asking for peer access") &&
           can;
}

static bool set_peer_access(struct link_test *test, int from, int to, bool allowed) {
    return select_gpu(test, from) &&
           device_check(&test->device,
                        allowed ? hipDeviceEnablePeerAccess(to, 0) : hipDeviceDisablePeerAccess(to),
                        "changing peer access");
}

// Disables peer access again afterwards, since a GPU on PCIe can have only eight peers at once.
static void try_pair(struct link_test *test, int from, int to) {
    if (!has_peer_access(test, from, to) || !has_peer_access(test, to, from)) {
        test->link.result = LINK_UNSUPPORTED;
        return;
    }
    platform_link_kind(from, to, test->link.kind);
    if (!set_peer_access(test, from, to, true) || !set_peer_access(test, to, from, true))
        return;
    for (int i = 0; i < REPEATS && check_peer_transfers(test, from, to); i++)
        continue;
    if (set_peer_access(test, from, to, false))
        set_peer_access(test, to, from, false);
}

// Prefers the GPU's NUMA node for host memory, so that copies do not cross between sockets.
// Returns false if that is refused, as in many containers.
static bool prefer_memory_near(const struct probe_request *request, int gpu) {
    char path[PATH_MAX], text[16] = "-1";
    TEXT_FORMAT(path, "%s/bus/pci/devices/%s/numa_node", request->sysfs, request->peers[gpu].card);
    FILE *file = fopen(path, "re");
    const long node = file && fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : -1;
    if (file)
        fclose(file);
    const unsigned long nodes = node >= 0 && node < LONG_BIT ? 1UL << node : 0;
    const long result = syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, LONG_BIT + 1UL);
    return result == 0 ? node < LONG_BIT : errno == ENOSYS; // a kernel without NUMA has one node
}

static bool copy_once(struct link_test *test, void *to, const void *from, size_t bytes,
                      hipMemcpyKind kind) {
    struct device *device = &test->device;
    return device_start_clock(device) &&
           device_check(device, hipMemcpyAsync(to, from, bytes, kind, NULL), "copying") &&
           wait_and_time(test, bytes, &test->link.bytes_per_second);
}

static bool send_to_gpu(struct link_test *test, int gpu, uint64_t *words, size_t bytes) {
    const struct memory_region in = {test->buffers[gpu].in.start, bytes};
    const struct pattern pattern = next_pattern(test);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = sweep_word(&pattern.words, i);
    return copy_once(test, in.start, words, bytes, hipMemcpyHostToDevice) &&
           check_from(test, gpu, in, &pattern, "copy to the GPU");
}

static bool send_to_host(struct link_test *test, int gpu, uint64_t *words, size_t bytes) {
    const struct memory_region out = {test->buffers[gpu].out.start, bytes};
    const struct pattern pattern = next_pattern(test);
    if (!write_from(test, gpu, out, &pattern, NULL) ||
        !copy_once(test, words, out.start, bytes, hipMemcpyDeviceToHost))
        return false;
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        const struct sweep_outcome cell = {.address = (uintptr_t)&words[i],
                                           .expected = sweep_word(&pattern.words, i),
                                           .actual = words[i]};
        if (cell.actual != cell.expected) {
            pattern_describe_cell("copy to the host", words, &cell, &test->link.evidence);
            test->link.result = LINK_FAIL;
            return false;
        }
    }
    return true;
}

static void try_host(struct link_test *test, int gpu, bool to_host) {
    const size_t bytes = MIN(test->bytes, HOST_BYTES);
    void *words = NULL;
    test->link.rate_varies = !prefer_memory_near(test->request, gpu);
    if (!select_gpu(test, gpu) ||
        !device_check(&test->device, hipHostMalloc(&words, bytes, 0), "pinning the host's memory"))
        return;
    for (int i = 0; i < REPEATS && (to_host ? send_to_host : send_to_gpu)(test, gpu, words, bytes);
         i++)
        continue;
    device_check(&test->device, hipHostFree(words), "freeing memory");
}

static void try_link(struct link_test *test, int from, int to) {
    struct link *link = &test->link;
    if (test->device.failed)
        return;
    record_init(&link_record, link);
    TEXT_SET(link->from, from == HOST ? "" : test->request->peers[from].id);
    TEXT_SET(link->to, to == HOST ? "" : test->request->peers[to].id);
    link->result = LINK_BEGUN;
    message_send(MESSAGE_LINK, link);

    link->result = LINK_PASS;
    if (from == HOST || to == HOST)
        try_host(test, MAX(from, to), to == HOST);
    else if (from != to)
        try_pair(test, from, to);
    else if (allocate_buffers(test, from))
        for (int i = 0; i < REPEATS && check_peer_transfers(test, from, to); i++)
            continue;
    if (!test->device.failed || link->result == LINK_FAIL)
        message_send(MESSAGE_LINK, link);
}

// Checks that the runtime lists the requested GPUs in order. The PCI function is not compared,
// since a runtime may not know it.
static bool confirm_peers(struct link_test *test) {
    for (int gpu = 0; gpu < test->request->peer_count; gpu++) {
        const char *id = test->request->peers[gpu].id;
        char address[GPU_NAME_SIZE] = "";
        if (!device_check(&test->device, hipDeviceGetPCIBusId(address, sizeof address, gpu),
                          "finding the GPUs"))
            return false;
        if (strncasecmp(id, address, strcspn(id, ".") + 1) != 0)
            return device_fail(&test->device, ENDING_MISSING,
                               "the runtime has %s in the place of %s", address, id);
    }
    return true;
}

void links_run(const struct probe_request *request, struct end_message *end) {
    static struct link_test state;
    struct link_test *test = &state;
    struct device *device = &test->device;
    const int count = request->peer_count;
    test->request = request;
    device->probe = PROBE_transfer;
    if (worker_find_gpu(device, request) && confirm_peers(test)) {
        test->bytes = device->traits.platform.emulated ? TILE_BYTES : PEER_BYTES;
        platform_begin_sustained_load();
        worker_describe_gpu(device);
        for (int gpu = 0; gpu < count; gpu++) {
            try_link(test, gpu, gpu);
            try_link(test, HOST, gpu);
            try_link(test, gpu, HOST);
        }
        for (int from = 0; from < count; from++)
            for (int to = 0; to < count; to++)
                if (from != to && strcmp(request->peers[from].avoids, request->peers[to].id) != 0)
                    try_link(test, from, to);
    }
    // Each link's result was sent already, so this report says only that all were tried.
    struct probe_report report;
    record_init(&probe_report_record, &report);
    report.probe = PROBE_transfer;
    report.result = RESULT_PASS;
    report.cases = test->patterns;
    if (!device->failed)
        message_send(MESSAGE_PROBE, &report);
    *end = worker_ending(device);
}
