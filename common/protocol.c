#include "common/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

DEFINE_NAMES(message_type_names, "driver", "gpu", "started", "device", "step", "probe",
             "measurements", "progress", "link", "end");
DEFINE_NAMES(ending_names, "driver_error", "missing", "unsupported", "permission_denied",
             "out_of_memory", "done");

// clang-format off
DEFINE_RECORD(own_worker_record, struct own_worker,
    FIELD(struct own_worker, pid, FIELD_COUNT));

DEFINE_RECORD(ignored_process_record, struct ignored_process,
    FIELD(struct ignored_process, name, FIELD_TEXT));

DEFINE_RECORD(inspect_request_record, struct inspect_request,
    FIELD(struct inspect_request, platform, FIELD_ENUM, .names = &platform_names),
    FIELD(struct inspect_request, sysfs, FIELD_TEXT),
    FIELD(struct inspect_request, sim_node, FIELD_TEXT),
    FIELD(struct inspect_request, thorough, FIELD_BOOL),
    LIST_FIELD(struct inspect_request, own_workers, own_worker_count, own_worker_record),
    LIST_FIELD(struct inspect_request, ignored_processes, ignored_process_count,
               ignored_process_record));

DEFINE_RECORD(peer_record, struct peer,
    FIELD(struct peer, id, FIELD_TEXT),
    FIELD(struct peer, card, FIELD_TEXT),
    FIELD(struct peer, selector, FIELD_TEXT),
    FIELD(struct peer, avoids, FIELD_TEXT));

DEFINE_RECORD(probe_request_record, struct probe_request,
    FIELD(struct probe_request, gpu, FIELD_RECORD, .record = &gpu_identity_record),
    FIELD(struct probe_request, sim_node, FIELD_TEXT),
    FIELD(struct probe_request, level, FIELD_ENUM, .names = &level_names),
    FIELD(struct probe_request, seed, FIELD_COUNT),
    FIELD(struct probe_request, probes, FIELD_COUNT),
    FIELD(struct probe_request, beside_job, FIELD_BOOL),
    FIELD(struct probe_request, hive_busy, FIELD_BOOL),
    FIELD(struct probe_request, burn_seconds, FIELD_REAL),
    FIELD(struct probe_request, sustain, FIELD_TEXT),
    FIELD(struct probe_request, advisory, FIELD_COUNT),
    FIELD(struct probe_request, card_bytes, FIELD_COUNT),
    FIELD(struct probe_request, host_bytes, FIELD_COUNT),
    LIST_FIELD(struct probe_request, peers, peer_count, peer_record),
    FIELD(struct probe_request, sysfs, FIELD_TEXT),
    FIELD(struct probe_request, selftest, FIELD_BOOL));

DEFINE_RECORD(device_message_record, struct device_message,
    FIELD(struct device_message, warp_size, FIELD_COUNT),
    FIELD(struct device_message, units, FIELD_COUNT),
    FIELD(struct device_message, runtime, FIELD_TEXT));

DEFINE_RECORD(step_message_record, struct step_message,
    FIELD(struct step_message, probe, FIELD_ENUM, .names = &probe_names),
    FIELD(struct step_message, waiting, FIELD_BOOL),
    FIELD(struct step_message, unvalidated, FIELD_BOOL));

DEFINE_RECORD(end_message_record, struct end_message,
    FIELD(struct end_message, ending, FIELD_ENUM, .names = &ending_names),
    FIELD(struct end_message, message, FIELD_TEXT));
// clang-format on

static const struct record empty_record;

static const struct record *const message_records[] = {
    [MESSAGE_STARTED] = &empty_record,
    [MESSAGE_DRIVER] = &driver_info_record,
    [MESSAGE_GPU] = &gpu_inspection_record,
    [MESSAGE_DEVICE] = &device_message_record,
    [MESSAGE_STEP] = &step_message_record,
    [MESSAGE_PROBE] = &probe_report_record,
    [MESSAGE_MEASUREMENTS] = &measurements_record,
    [MESSAGE_PROGRESS] = &burn_progress_record,
    [MESSAGE_LINK] = &link_record,
    [MESSAGE_END] = &end_message_record,
};

// Raise the constant with any change to the messages. PROBE_COUNT is added because a new probe
// changes what the bits of a probe_set mean.
enum { PROTOCOL = 3000 + PROBE_COUNT };

static FILE *channel;

char *request_format(const struct record *record, const void *request) {
    json_auto_t *json = record_to_json(record, request);
    json_object_set_new(json, "protocol", json_integer(PROTOCOL));
    return json_dumps(json, JSON_COMPACT);
}

bool request_is_of_other_release(const char *argument) {
    json_auto_t *json = json_loads(argument, 0, NULL);
    const json_t *protocol = json_object_get(json, "protocol");
    // The first release sent no number. Its requests have every flag, unlike a hand-written one.
    return protocol ? json_integer_value(protocol) != PROTOCOL
                    : json_object_get(json, "hive_busy") && json_object_get(json, "selftest");
}

int request_parse(const struct record *record, const char *argument, void *request) {
    json_auto_t *json = json_loads(argument, JSON_REJECT_DUPLICATES, NULL);
    return record_from_json(record, json, request);
}

int message_channel_open(void) {
    const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -errno;
    channel = fdopen(fd, "w");
    return channel ? 0 : -errno;
}

void message_send(enum message_type type, const void *body) {
    json_auto_t *json = json_pack("{so}", name_of(&message_type_names, (int)type),
                                  record_to_json(message_records[type], body));
    if (json_dumpf(json, channel, JSON_COMPACT | JSON_REAL_PRECISION(15)) < 0 ||
        fputc('\n', channel) < 0 || fflush(channel) != 0)
        _exit(EX_IOERR);
}

int message_parse(const char *line, size_t length, struct message *message) {
    if (length > MAX_MESSAGE_BYTES)
        return -EBADMSG;
    json_auto_t *json = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    if (json_object_size(json) != 1)
        return -EBADMSG;

    void *only = json_object_iter(json);
    const int type = name_find(&message_type_names, json_object_iter_key(only));
    if (type < 0)
        return -EBADMSG;
    message->type = (enum message_type)type;
    return record_from_json(message_records[type], json_object_iter_value(only), &message->driver);
}
