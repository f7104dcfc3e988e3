#include "common/gpu.h"

#include <string.h>

DEFINE_NAMES(platform_names, "amd", "nvidia", "sim");
DEFINE_NAMES(driver_status_names, "absent", "unavailable", "ready");
DEFINE_NAMES(gpu_access_names, "missing", "unsupported", "permission_denied", "busy", "on_request",
             "idle");

// clang-format off
DEFINE_RECORD(driver_info_record, struct driver_info,
    FIELD(struct driver_info, status, FIELD_ENUM, .names = &driver_status_names),
    FIELD(struct driver_info, version, FIELD_TEXT),
    FIELD(struct driver_info, message, FIELD_TEXT),
    FIELD(struct driver_info, journal_unread, FIELD_BOOL),
    LIST_FIELD(struct driver_info, events, event_count, inspected_event_record));

DEFINE_RECORD(gpu_identity_record, struct gpu_identity,
    FIELD(struct gpu_identity, id, FIELD_TEXT),
    FIELD(struct gpu_identity, card, FIELD_TEXT),
    FIELD(struct gpu_identity, index, FIELD_COUNT),
    FIELD(struct gpu_identity, uuid, FIELD_TEXT),
    FIELD(struct gpu_identity, serial, FIELD_TEXT),
    FIELD(struct gpu_identity, part_number, FIELD_TEXT),
    FIELD(struct gpu_identity, device, FIELD_TEXT),
    FIELD(struct gpu_identity, partition, FIELD_TEXT),
    FIELD(struct gpu_identity, hive, FIELD_TEXT),
    FIELD(struct gpu_identity, selector, FIELD_TEXT),
    FIELD(struct gpu_identity, platform, FIELD_ENUM, .names = &platform_names),
    FIELD(struct gpu_identity, model, FIELD_TEXT),
    FIELD(struct gpu_identity, arch, FIELD_TEXT),
    FIELD(struct gpu_identity, driver, FIELD_TEXT),
    FIELD(struct gpu_identity, firmware, FIELD_TEXT),
    FIELD(struct gpu_identity, warp_size, FIELD_COUNT),
    FIELD(struct gpu_identity, units, FIELD_COUNT));

DEFINE_RECORD(gpu_user_record, struct gpu_user,
    FIELD(struct gpu_user, id, FIELD_COUNT));

DEFINE_RECORD(gpu_inspection_record, struct gpu_inspection,
    FIELD(struct gpu_inspection, identity, FIELD_RECORD, .record = &gpu_identity_record),
    FIELD_NAMED("cycles_are_time", struct gpu_inspection, identity.cycles_are_time, FIELD_BOOL),
    FIELD_NAMED("link_engines_vary", struct gpu_inspection, identity.link_engines_vary, FIELD_BOOL),
    FIELD(struct gpu_inspection, access, FIELD_ENUM, .names = &gpu_access_names),
    FIELD(struct gpu_inspection, exclusive, FIELD_BOOL),
    FIELD(struct gpu_inspection, owner_unseen, FIELD_BOOL),
    FIELD(struct gpu_inspection, burning, FIELD_BOOL),
    FIELD(struct gpu_inspection, message, FIELD_TEXT),
    FIELD_NAMED("users", struct gpu_inspection, users.list, FIELD_LIST, .record = &gpu_user_record,
                .length_offset = offsetof(struct gpu_inspection, users.count)),
    FIELD(struct gpu_inspection, telemetry, FIELD_RECORD, .record = &telemetry_record));
// clang-format on

bool gpus_are_alike(const struct gpu_identity *one, const struct gpu_identity *other) {
    return one->platform == other->platform && one->units == other->units &&
           strcmp(one->model, other->model) == 0 && strcmp(one->arch, other->arch) == 0;
}

bool gpu_users_have(const struct gpu_users *users, int64_t id) {
    for (int32_t i = 0; i < users->count; i++)
        if (users->list[i].id == id)
            return true;
    return false;
}

bool gpu_users_add(struct gpu_users *users, int64_t id) {
    if (!gpu_users_have(users, id) && users->count < MAX_GPU_USERS)
        users->list[users->count++].id = id;
    return gpu_users_have(users, id);
}

json_t *gpu_users_to_json(const struct gpu_users *users) {
    json_t *ids = json_array();
    for (int32_t i = 0; i < users->count; i++)
        json_array_append_new(ids, json_integer(users->list[i].id));
    return ids;
}
