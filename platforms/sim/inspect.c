#include "platforms/inspect.h"

#include <math.h>
#include <sys/stat.h>
#include <time.h>

#include "platforms/nvidia/xid.h"
#include "platforms/nvidia/xid_catalogue.h"
#include "platforms/sim/node.h"

static int64_t microseconds(struct timespec time) {
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// When the node's file was saved, in µs since boot. That is the time of a simulated Xid, so a
// cleared one stays cleared until the file is saved again.
static int64_t saved_at(const char *path) {
    struct stat status;
    struct timespec now, uptime;
    if (stat(path, &status) < 0)
        return 1;
    clock_gettime(CLOCK_MONOTONIC, &uptime);
    clock_gettime(CLOCK_REALTIME, &now);
    // Rounded, so that every inspection gives the same answer.
    const int64_t step = 10000;
    const int64_t booted_at = ((microseconds(now) - microseconds(uptime)) / step + 1) * step;
    const int64_t since_boot = microseconds(status.st_mtim) - booted_at;
    return since_boot > 0 ? since_boot : 1;
}

// A real device that gives a temperature also knows its limit.
static void assume_limit(double temperature, double *limit) {
    if (!isnan(temperature) && isnan(*limit))
        *limit = 95;
}

// As on AMD, partitions share their card's UUID, and are named by the mode and their number.
static void describe_card(const struct sim_node *node, int position,
                          struct gpu_identity *identity) {
    static const char *const modes[] = {"DPX", "TPX", "QPX", "CPX"};
    const int32_t card = node->gpus[position].card;
    int count = 0, number = 0;
    for (int i = 0; i < node->gpu_count; i++) {
        count += node->gpus[i].card == card;
        number += node->gpus[i].card == card && i < position;
    }
    TEXT_SET(identity->card, node->gpus[card].id);
    TEXT_SET(identity->uuid, node->gpus[card].uuid);
    if (count < 2)
        return;
    TEXT_FORMAT(identity->partition, "%s %d", modes[count < 5 ? count - 2 : 3], number);
    TEXT_SET(identity->hive, identity->card);
}

static void describe(const struct sim_node *node, int position, struct gpu_inspection *gpu) {
    const struct sim_gpu *simulated = &node->gpus[position];
    struct gpu_identity *identity = &gpu->identity;
    identity->index = position;
    identity->warp_size = simulated->warp_size;
    identity->units = simulated->units;
    identity->link_engines_vary = simulated->integrated; // as on MI300A
    TEXT_FORMAT(identity->selector, "%d", position);
    TEXT_FORMAT(identity->arch, "sim%d", simulated->warp_size);
    describe_card(node, position, identity);
    TEXT_SET(identity->device, simulated->device);
    TEXT_SET(identity->model, simulated->model);
    struct readings *readings = &gpu->telemetry.readings;
    *readings = simulated->readings;
    assume_limit(readings->temperature_celsius, &readings->temperature_limit_celsius);
    assume_limit(readings->memory_temperature_celsius, &readings->memory_temperature_limit_celsius);
    if (simulated->busy)
        gpu_restrict(gpu, ACCESS_BUSY, "in use by a simulated job");
    if (simulated->busy && simulated->user != UNKNOWN)
        gpu->users = (struct gpu_users){{{simulated->user}}, 1};
}

static void add_simulated_xid(int xid, const char *path, struct telemetry *telemetry) {
    struct driver_event event;
    // Xid 154 means only what its text says.
    xid_describe(xid,
                 xid == XID_RECOVERY_ACTION
                     ? "simulated change from 0x0 (None) to 0x1 (GPU Reset Required)"
                     : "simulated",
                 &event);
    event.last_at = saved_at(path);
    events_add(telemetry->events, &telemetry->event_count, &event);
}

static void add_simulated_sxid(int sxid, const char *path, struct driver_info *driver) {
    struct driver_event *event = &driver->events[driver->event_count++];
    sxid_describe(sxid, "Fatal, simulated", event);
    event->last_at = saved_at(path);
}

void sim_inspect(const struct inspect_request *request, struct platform_inspection *inspection) {
    static struct sim_node node;
    char error[MESSAGE_SIZE];
    const bool loaded = sim_node_load(request->sim_node, &node, error) >= 0;
    if (!loaded || node.driver_error[0]) {
        driver_set_unavailable(&inspection->driver, "%s", loaded ? node.driver_error : error);
        return;
    }
    inspection->driver.status = DRIVER_READY;
    TEXT_SET(inspection->driver.version, node.driver);
    if (node.sxid)
        add_simulated_sxid(node.sxid, request->sim_node, &inspection->driver);

    for (int i = 0; i < node.gpu_count; i++) {
        if (node.gpus[i].absent)
            continue;
        struct gpu_inspection *gpu = inspection_add(inspection, PLATFORM_SIM, node.gpus[i].id);
        describe(&node, i, gpu);
        if (node.gpus[i].xid)
            add_simulated_xid(node.gpus[i].xid, request->sim_node, &gpu->telemetry);
    }
}
