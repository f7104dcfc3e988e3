#include "platforms/amd/events.h"

#include <string.h>

#include "platforms/host/files.h"

// Messages from drivers/gpu/drm/amd of Linux 6.1 and 7.2. Lines that give an error total are logged
// again on every query, so we ignore them and read the counters in sysfs.
static const struct line_kind kinds[] = {
    // A job's endless kernel makes the driver reset a healthy GPU, so only a failed reset is a
    // fault.
    {"GPU reset begin!*", "reset", SEVERITY_APPLICATION, ACTION_NONE},
    {"ring * timeout*", "ring timeout", SEVERITY_APPLICATION, ACTION_NONE},
    {"\\[*hub*] *page fault*", "page fault", SEVERITY_APPLICATION, ACTION_NONE},
    {"*Queue preemption failed for queue*", "queue stuck", SEVERITY_APPLICATION, ACTION_NONE},
    {"The cp might be in an unrecoverable state*", "queue stuck", SEVERITY_APPLICATION,
     ACTION_NONE},
    {"MES might be in unrecoverable state*", "queue stuck", SEVERITY_APPLICATION, ACTION_NONE},
    {"GPU reset(*) failed*", "reset failed", SEVERITY_FATAL, ACTION_REBOOT},
    {"GPU reset end with ret = -*", "reset failed", SEVERITY_FATAL, ACTION_REBOOT},
    {"GPU Recovery Failed: *", "reset failed", SEVERITY_FATAL, ACTION_REBOOT},
    {"ASIC reset failed with error*", "reset failed", SEVERITY_FATAL, ACTION_REBOOT},

    {"device lost from bus*", "lost from bus", SEVERITY_FATAL, ACTION_REBOOT},
    {"VF is in an unrecoverable state*", "halted", SEVERITY_FATAL, ACTION_REBOOT},
    {"PCIe error recovery failed*", "pcie recovery failed", SEVERITY_WARNING, ACTION_REBOOT},
    {"SMU is in hanged state*", "firmware hung", SEVERITY_WARNING, ACTION_RESET},

    {"[Uu]ncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT)*", "uncorrectable error",
     SEVERITY_FATAL, ACTION_RESET},
    // The counters show these errors too, unless they are unreadable or the driver was reloaded.
    {"socket: * in xgmi* block*", NULL, SEVERITY_APPLICATION, ACTION_NONE},
    {"socket: *, [1-9]* new uncorrectable hardware errors*", "uncorrected errors", SEVERITY_FATAL,
     ACTION_RESET},
    {"Poison is created*", "poison created", SEVERITY_APPLICATION, ACTION_NONE},
    {"RAS poison is created*", "poison created", SEVERITY_APPLICATION, ACTION_NONE},
    {"poison is consumed by *", "poison consumed", SEVERITY_WARNING, ACTION_NONE},
    {"RAS poison consumption, *", "poison consumed", SEVERITY_WARNING, ACTION_NONE},
    {"* RAS poison consumption is issued*", "poison consumed", SEVERITY_WARNING, ACTION_NONE},
    {"Poison detected in *", "poison consumed", SEVERITY_WARNING, ACTION_NONE},

    // A threshold of 0 means that the driver has set none. "RAS records" is logged again at every
    // later boot.
    {"Saved bad pages * reaches threshold value 0", NULL, SEVERITY_APPLICATION, ACTION_NONE},
    {"RAS records:* threshold:0*", NULL, SEVERITY_APPLICATION, ACTION_NONE},
    {"Saved bad pages * reaches threshold*", "bad page threshold", SEVERITY_FATAL, ACTION_REPLACE},
    {"RAS records:* exceed threshold*", "bad page threshold", SEVERITY_FATAL, ACTION_REPLACE},
    {"RAS records:* exceeds 90%*", "bad page threshold", SEVERITY_WARNING, ACTION_NONE},

    // The driver gives the same warning for the power cap, so throttling is left to the readings.
    {"WARN: GPU *throttl*", "throttling", SEVERITY_APPLICATION, ACTION_NONE},
    {"ERROR: GPU over temperature range*", "over temperature", SEVERITY_WARNING, ACTION_NONE},
    {"ERROR: GPU HW Critical Temperature Fault*", "over temperature", SEVERITY_FATAL,
     ACTION_REBOOT},
};

// Skips the prefixes that some kernel versions add, including a RAS event number such as "{3}".
static const char *skip_prefixes(const char *text) {
    text = text_skip(text_skip(text_skip(text, "amdgpu: "), "[drm] "), "*ERROR* ");
    if (*text == '{' && text[1 + strspn(text + 1, "0123456789")] == '}')
        text = strchr(text, '}') + 1;
    return text_skip(text, " ");
}

static bool was_counted_by_first_release(const struct driver_event *event) {
    if (event->severity == SEVERITY_WARNING)
        return strcmp(event->name, "poison consumed") == 0 ||
               strcmp(event->name, "bad page threshold") == 0;
    return strcmp(event->name, "reset failed") == 0 || strcmp(event->name, "lost from bus") == 0;
}

bool amdgpu_parse(const char *line, struct logged_event *logged) {
    const char *text = text_after(line, "amdgpu ") ? line_split_device(line, logged->device) : NULL;
    if (!text || !line_classify(skip_prefixes(text), kinds, ARRAY_SIZE(kinds), &logged->event))
        return false;
    logged->event.counted_by_first_release = was_counted_by_first_release(&logged->event);
    return true;
}

static void share_reset(struct platform_inspection *inspection, const struct gpu_identity *cause,
                        struct driver_event reset) {
    reset.reset_by_peer = true;
    TEXT_SET(reset.name, "hive reset");
    TEXT_FORMAT(reset.text, "caused by %s", cause->card);
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (strcmp(gpu->identity.hive, cause->hive) == 0 &&
            strcmp(gpu->identity.card, cause->card) != 0)
            events_add(gpu->telemetry.events, &gpu->telemetry.event_count, &reset);
    }
}

void amd_share_resets(struct platform_inspection *inspection) {
    for (int i = 0; i < inspection->gpu_count; i++) {
        const struct gpu_inspection *gpu = &inspection->gpus[i];
        const struct driver_event *reset =
            events_find(gpu->telemetry.events, gpu->telemetry.event_count, "reset");
        if (reset && gpu->identity.hive[0] &&
            inspection_find_card(inspection, gpu->identity.card) == gpu)
            share_reset(inspection, &gpu->identity, *reset);
    }
}
