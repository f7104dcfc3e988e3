#include "platforms/sim/node.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/file.h"

enum { MAX_FILE_BYTES = 256 << 10, READ_TRIES = 10 };

DEFINE_NAMES(fault_names, "none", "shuffle_bit", "shuffle_lane", "tile_barrier", "block_barrier",
             "grid_barrier", "drop_launch", "idle_unit", "hang", "crash", "fma_bit", "matrix_bit",
             "atomic_lost", "shared_bit", "memory_bit", "copy_bit", "slow_unit", "integer_bit",
             "special_bit", "convert_bit", "register_bit", "pair_bit", "unit_ids",
             "refuse_cooperative", "slow_gpu", "kernel_error", "link_bit", "link_slow",
             "link_hang");

static const char default_node[] = "{\"gpus\": [{\"warp_size\": 64}, {\"warp_size\": 32}]}";

PRINTF_LIKE(2, 3) static int refuse(char error[MESSAGE_SIZE], const char *format, ...) {
    TEXT_FORMAT_VARARGS(error, MESSAGE_SIZE, format);
    return -EINVAL;
}

static int take_number(const char *key, json_int_t value, int32_t least, int32_t most,
                       int32_t *number, char error[MESSAGE_SIZE]) {
    if (value < least || value > most)
        return refuse(error, "%s is %lld; it must be from %d to %d", key, value, least, most);
    *number = (int32_t)value;
    return 0;
}

static int parse_fault(json_t *json, struct sim_gpu *gpu, char error[MESSAGE_SIZE]) {
    struct sim_fault *fault = &gpu->fault;
    const char *kind = NULL;
    int repeatable = false, hot = false;
    json_int_t unit = 0, lane = 0, bit = 0, offset = 0, exponent = 0, peer = 0;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{s:s s?I s?I s?I s?I s?I s?F s?F s?b s?b s?I}",
                       "kind", &kind, "unit", &unit, "lane", &lane, "bit", &bit, "offset", &offset,
                       "exponent", &exponent, "factor", &fault->factor, "rate", &fault->rate,
                       "repeatable", &repeatable, "hot", &hot, "peer", &peer) < 0)
        return refuse(error, "fault: %s", problem.text);

    const int found = name_find(&fault_names, kind);
    if (found < 0)
        return refuse(error, "\"%s\" is not a kind of fault", kind);
    fault->kind = (enum fault_kind)found;
    fault->repeatable = repeatable;
    fault->hot = hot;
    if (fault->rate < 0 || fault->rate > 1)
        return refuse(error, "rate must be from 0 to 1");
    if (fault->factor < 1 || fault->factor > 1000)
        return refuse(error, "factor must be from 1 to 1000");

    fault->has_exponent = json_object_get(json, "exponent") != NULL;
    if (fault->has_exponent && fault->kind != FAULT_FMA_BIT)
        return refuse(error, "only an fma_bit can have an exponent");

    const bool has_peer = json_object_get(json, "peer") != NULL;
    if (has_peer && fault->kind < FAULT_LINK_BIT)
        return refuse(error, "only a link's fault can have a peer");
    if (has_peer && take_number("peer", peer, 0, MAX_GPUS - 1, &fault->peer, error) < 0)
        return -EINVAL;

    const bool wide = fault->kind == FAULT_LINK_BIT || fault->kind == FAULT_FMA_BIT ||
                      fault->kind == FAULT_INTEGER_BIT || fault->kind == FAULT_CONVERT_BIT;
    const bool in_shared = fault->kind == FAULT_SHARED_BIT;
    const bool in_byte = in_shared || fault->kind == FAULT_MEMORY_BIT;
    const int32_t last_bit = in_byte ? 7 : wide ? 63 : 31;
    const int32_t bytes = in_shared ? SIM_SHARED_BYTES : SIM_MEMORY_BYTES;
    if (take_number("unit", unit, 0, gpu->units - 1, &fault->unit, error) < 0 ||
        take_number("lane", lane, 0, gpu->warp_size - 1, &fault->lane, error) < 0 ||
        take_number("exponent", exponent, -1022, 1023, &fault->exponent, error) < 0 ||
        take_number("bit", bit, 0, last_bit, &fault->bit, error) < 0)
        return -EINVAL;
    return take_number("offset", offset, 0, bytes - 1, &fault->offset, error);
}

static int parse_telemetry(json_t *json, struct sim_gpu *gpu, char error[MESSAGE_SIZE]) {
    json_int_t xid = 0;
    json_error_t problem;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        if (json_is_boolean(json_object_iter_value(at))) // a flag is a reading of 0 or 1
            json_object_iter_set_new(json, at, json_real(json_is_true(json_object_iter_value(at))));
#define FORMAT(name, help) " s?F"
#define ARGUMENTS(name, help) , #name, &gpu->readings.name
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{s?I" TELEMETRY_READINGS(FORMAT) "}", "xid",
                       &xid TELEMETRY_READINGS(ARGUMENTS)) < 0)
        return refuse(error, "telemetry: %s", problem.text);
    return take_number("xid", xid, 0, 9999, &gpu->xid, error);
}

static void set_defaults(struct sim_gpu *gpu, size_t position) {
    *gpu = (struct sim_gpu){.position = (int32_t)position,
                            .fault = {.peer = UNKNOWN, .factor = 2, .rate = 1}};
    TEXT_FORMAT(gpu->id, "0000:%02zx:00.0", position + 1);
    TEXT_FORMAT(gpu->uuid, "SIM-%08zx", position + 1);
    record_init(&readings_record, &gpu->readings);
}

static int parse_gpu(json_t *json, struct sim_gpu *gpu, char error[MESSAGE_SIZE]) {
    const char *uuid = NULL, *device = "", *model = "Simulated GPU";
    json_int_t warp_size = 64, units = 4, card = gpu->position, user = UNKNOWN;
    int absent = false, busy = false, cooperative = true, old_hip = false, validated = true;
    int peer_access = true, integrated = false;
    json_t *fault = json_null(), *telemetry = json_null();
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT,
                       "{s?I s?s s?s s?s s?I s?I s?I s?b s?b s?b s?b s?b s?b s?b s?o s?o}", "user",
                       &user, "uuid", &uuid, "device", &device, "model", &model, "warp_size",
                       &warp_size, "units", &units, "card", &card, "absent", &absent, "busy", &busy,
                       "cooperative", &cooperative, "old_hip", &old_hip, "proven", &validated,
                       "peer_access", &peer_access, "integrated", &integrated, "fault", &fault,
                       "telemetry", &telemetry) < 0)
        return refuse(error, "%s", problem.text);
    if (warp_size != 32 && warp_size != 64)
        return refuse(error, "warp_size is %lld; it must be 32 or 64", warp_size);

    if (uuid)
        TEXT_SET(gpu->uuid, uuid);
    TEXT_SET(gpu->device, device);
    TEXT_SET(gpu->model, model);
    gpu->warp_size = (int32_t)warp_size;
    gpu->absent = absent;
    gpu->busy = busy;
    gpu->cooperative = cooperative;
    gpu->old_hip = old_hip;
    gpu->peer_access = peer_access;
    gpu->integrated = integrated;
    gpu->validated = validated;
    if (take_number("units", units, 1, SIM_MAX_UNITS, &gpu->units, error) < 0 ||
        take_number("user", user, UNKNOWN, INT32_MAX, &gpu->user, error) < 0 ||
        take_number("card", card, 0, gpu->position, &gpu->card, error) < 0 ||
        (!json_is_null(fault) && parse_fault(fault, gpu, error) < 0))
        return -EINVAL;
    return json_is_null(telemetry) ? 0 : parse_telemetry(telemetry, gpu, error);
}

static int parse_node(json_t *json, struct sim_node *node, char error[MESSAGE_SIZE]) {
    const char *driver = "sim-1", *driver_error = "";
    json_t *gpus = NULL;
    json_int_t sxid = 0;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{s?o s?s s?s s?I}", "gpus", &gpus, "driver",
                       &driver, "driver_error", &driver_error, "sxid", &sxid) < 0)
        return refuse(error, "%s", problem.text);
    if (take_number("sxid", sxid, 0, 99999, &node->sxid, error) < 0)
        return -EINVAL;
    if ((gpus && !json_is_array(gpus)) || json_array_size(gpus) > MAX_GPUS)
        return refuse(error, "gpus must be a list of at most %d", MAX_GPUS);

    TEXT_SET(node->driver, driver);
    TEXT_SET(node->driver_error, driver_error);
    node->gpu_count = (int32_t)json_array_size(gpus);
    for (size_t position = 0; position < json_array_size(gpus); position++) {
        char cause[MESSAGE_SIZE];
        struct sim_gpu *gpu = &node->gpus[position];
        set_defaults(gpu, position);
        if (parse_gpu(json_array_get(gpus, position), gpu, cause) < 0)
            return refuse(error, "GPU %s: %s", gpu->id, cause);
        gpu->card = node->gpus[gpu->card].card; // it may have named a later partition of its card
        if (gpu->fault.peer == gpu->position || gpu->fault.peer >= node->gpu_count)
            return refuse(error,
                          "GPU %s: peer is %d; it must be another GPU's position, from 0 to %d",
                          gpu->id, gpu->fault.peer, node->gpu_count - 1);
    }
    return 0;
}

int sim_node_parse(const char *text, size_t length, struct sim_node *node,
                   char error[MESSAGE_SIZE]) {
    const size_t mark = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_auto_t *json = json_loadb(text + mark, length - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!json)
        return refuse(error, "line %d: %s", problem.line, problem.text);
    return parse_node(json, node, error);
}

static int read_node(const char *path, struct sim_node *node, char error[MESSAGE_SIZE]) {
    CLEANUP(freep) char *text = malloc(MAX_FILE_BYTES + 1);
    CLEANUP(fclosep) FILE *file = text ? fopen(path, "re") : NULL;
    const size_t length = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    if (length > MAX_FILE_BYTES)
        return refuse(error, "%s is larger than %d KiB", path, MAX_FILE_BYTES >> 10);

    char cause[MESSAGE_SIZE];
    if (sim_node_parse(text, length, node, cause) < 0)
        return refuse(error, "%s: %s", path, cause);
    return 0;
}

int sim_node_load(const char *path, struct sim_node *node, char error[MESSAGE_SIZE]) {
    if (!*path)
        return sim_node_parse(default_node, strlen(default_node), node, error);
    // People edit the file under a running daemon, and it is empty or cut while they save it.
    for (int tries = 1; read_node(path, node, error) < 0; tries++) {
        if (tries == READ_TRIES)
            return -EINVAL;
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    return 0;
}
