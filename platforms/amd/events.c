#include "platforms/amd/events.h"

#include <string.h>

#include "platforms/host/files.h"

#define NO_ANSWER "firmware not answering"
#define FATAL_INTERRUPT "uncorrectable error"
#define EEPROM_CORRUPT "eeprom corrupt"
#define MACHINE_CHECK "machine check"
#define UNCORRECTED_ERRORS "uncorrected errors"
#define NEAR_PAGE_LIMIT " exceeds 90% of threshold:"

// Messages from drivers/gpu/drm/amd of Linux 6.1 to 7.2. Lines that give an error total are logged
// again on every query, so we ignore them and read the counters in sysfs.
static const struct line_kind kinds[] = {
    {"Fatal error during GPU init*", EVENT_INIT_FAILED, SEVERITY_APPLICATION, ACTION_NONE},
    {"[SC]I* support provided by radeon*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
    {"amdgpu is built without * support*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
    {"SME is not compatible with *", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
    {"Unsupported A0 hardware*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
    // The chip is newer than the driver, unless it gave no version at all.
    {"Failed to add * ip block(*:0x[1-9a-f]*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},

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
    // One late answer is no fault; see warn_of_silent_firmware.
    {"SMU: I'm not done with your previous command*", NO_ANSWER, SEVERITY_APPLICATION, ACTION_NONE},
    {"SMU: No response*", NO_ANSWER, SEVERITY_APPLICATION, ACTION_NONE},
    {"SMU: response:0xFFFFFFFF*", NO_ANSWER, SEVERITY_APPLICATION, ACTION_NONE},
    {"Failed to export SMU metrics table*", NO_ANSWER, SEVERITY_APPLICATION, ACTION_NONE},

    // One card logs this for its whole hive; see blame_fatal_error.
    {"[Uu]ncorrectable hardware error*(ERREVENT_ATHUB_INTERRUPT)*", FATAL_INTERRUPT, SEVERITY_FATAL,
     ACTION_RESET},
    {"\\[Hardware [Ee]rror]*].STATUS=0x*", MACHINE_CHECK, SEVERITY_FATAL, ACTION_RESET},
    // The counters show these errors too, unless they are unreadable or the driver was reloaded.
    {"socket: * in xgmi* block*", NULL, SEVERITY_APPLICATION, ACTION_NONE},
    {"socket: *, [1-9]* new uncorrectable hardware errors*", UNCORRECTED_ERRORS, SEVERITY_FATAL,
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
    {"RAS records:*" NEAR_PAGE_LIMIT "*", "bad page threshold", SEVERITY_WARNING, ACTION_NONE},
    // The EEPROM holds the list of bad pages, which would be used again without it.
    {"RAS [Tt]able incorrect checksum*try to recover*", NULL, SEVERITY_APPLICATION, ACTION_NONE},
    {"RAS [Tt]able incorrect checksum*", EEPROM_CORRUPT, SEVERITY_WARNING, ACTION_NONE},
    {"RAS table recovery failed*", EEPROM_CORRUPT, SEVERITY_WARNING, ACTION_NONE},
    {"RAS header invalid*", EEPROM_CORRUPT, SEVERITY_WARNING, ACTION_NONE},

    // The driver gives the same warning for the power cap, so throttling is left to the readings.
    {"WARN: GPU *throttl*", "throttling", SEVERITY_APPLICATION, ACTION_NONE},
    {"ERROR: GPU over temperature range*", "over temperature", SEVERITY_WARNING, ACTION_NONE},
    {"ERROR: GPU HW Critical Temperature Fault*", "over temperature", SEVERITY_FATAL,
     ACTION_REBOOT},
};

// These name no address, and the last two not even a model.
static const struct line_kind unaddressed_kinds[] = {
    {"skipped device 1002:*, PCI rejects atomics*", EVENT_DECLINED, SEVERITY_APPLICATION,
     ACTION_NONE},
    {"device 1002:* NOT added due to errors*", EVENT_INIT_FAILED, SEVERITY_APPLICATION,
     ACTION_NONE},
    {"* not supported in kfd*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
    {"This hardware requires experimental*", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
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

// Grades a bank's STATUS register, and returns false if it holds no uncorrected error. After a
// fatal error the other cards dump their banks too, but with no such error in them.
static bool grade_machine_check(const char *text, struct driver_event *event) {
    enum { VALID = 63, UNCORRECTED = 61, CONTEXT_CORRUPT = 57, DEFERRED = 44, POISON = 43 };
    const uint64_t status = strtoull(strstr(text, "STATUS=") + strlen("STATUS="), NULL, 16);
    // Poison that was contained has cost one job, as when it is logged in words.
    if (!(status >> CONTEXT_CORRUPT & 1) && ((status >> DEFERRED | status >> POISON) & 1)) {
        event->severity = SEVERITY_WARNING;
        event->action = ACTION_NONE;
    }
    return status >> VALID & status >> UNCORRECTED & 1;
}

// With the default threshold the driver does not remember that a card has passed it, and at later
// boots only warns that it is near.
static void grade_bad_pages(const char *text, struct driver_event *event) {
    const char *records = text_after(text, "RAS records:"), *limit = strstr(text, NEAR_PAGE_LIMIT);
    if (records && limit &&
        strtoul(records, NULL, 10) > strtoul(limit + strlen(NEAR_PAGE_LIMIT), NULL, 10)) {
        event->severity = SEVERITY_FATAL;
        event->action = ACTION_REPLACE;
        event->new_in_third_release = true;
    }
}

static bool parse_unaddressed_line(const char *text, struct logged_event *logged) {
    const char *model = strstr(text, "1002:");
    if (model)
        TEXT_FORMAT(logged->device, "%.*s", (int)strspn(model, "0123456789abcdef:"), model);
    else
        TEXT_SET(logged->device, UNNAMED_DEVICE);
    return line_classify(text, unaddressed_kinds, ARRAY_SIZE(unaddressed_kinds), &logged->event);
}

bool amdgpu_parse(const char *line, struct logged_event *logged) {
    const char *text = text_after(line, "kfd kfd: ") ?: text_after(line, "[drm] ");
    if (text)
        return parse_unaddressed_line(skip_prefixes(text), logged);
    struct driver_event *event = &logged->event;
    text = text_after(line, "amdgpu ") ? line_split_device(line, logged->device) : NULL;
    if (!text || !line_classify(skip_prefixes(text), kinds, ARRAY_SIZE(kinds), event))
        return false;
    const bool is_machine_check = strcmp(event->name, MACHINE_CHECK) == 0;
    event->new_in_third_release = is_machine_check || strcmp(event->name, EEPROM_CORRUPT) == 0;
    grade_bad_pages(skip_prefixes(text), event);
    event->counted_by_first_release = was_counted_by_first_release(event);
    return !is_machine_check || grade_machine_check(text, event);
}

static struct driver_event *find_event(struct gpu_inspection *gpu, const char *name) {
    return (struct driver_event *)events_find(gpu->telemetry.events, gpu->telemetry.event_count,
                                              name);
}

static bool is_other_card_of_hive(const struct gpu_inspection *gpu,
                                  const struct gpu_inspection *other) {
    return gpu->identity.hive[0] && strcmp(gpu->identity.hive, other->identity.hive) == 0 &&
           strcmp(gpu->identity.card, other->identity.card) != 0;
}

static void share_reset(struct platform_inspection *inspection, const struct gpu_inspection *cause,
                        struct driver_event reset) {
    reset.reset_by_peer = true;
    TEXT_SET(reset.name, "hive reset");
    TEXT_FORMAT(reset.text, "caused by %s", cause->identity.card);
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (is_other_card_of_hive(cause, gpu))
            events_add(gpu->telemetry.events, &gpu->telemetry.event_count, &reset);
    }
}

// Whether the card has an error of its own that explains a fatal interrupt at `time`. Its banks are
// dumped just after the interrupt, and only the time of the latest dump is known.
static bool has_own_error(struct gpu_inspection *gpu, int64_t time) {
    enum { SLACK_US = 10000000 };
    const struct driver_event *check = find_event(gpu, MACHINE_CHECK);
    const struct driver_event *errors = find_event(gpu, UNCORRECTED_ERRORS);
    if (check && check->severity == SEVERITY_FATAL && check->last_at >= time - SLACK_US)
        return true;
    // Drivers for MI200 log neither, and only count the error.
    return errors ? errors->last_at >= time - SLACK_US
                  : gpu->telemetry.readings.ecc_uncorrected > 0;
}

// A fatal error interrupts every card of a hive, and whichever notices first logs it. So it is only
// a warning for each of them. The card at fault fails by its own error; if none has one, the node
// fails.
static void blame_fatal_error(struct platform_inspection *inspection, struct gpu_inspection *logger,
                              struct driver_event *interrupt) {
    const struct gpu_inspection *culprit = NULL;
    bool alone = true;
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        alone &= !is_other_card_of_hive(logger, gpu);
        if (strcmp(gpu->identity.hive, logger->identity.hive) == 0 &&
            has_own_error(gpu, interrupt->last_at))
            culprit = gpu;
    }
    if (alone)
        return;
    // All partitions of the card have the event, and it is to be counted once.
    const bool is_first = inspection_find_card(inspection, logger->identity.card) == logger;
    TEXT_FORMAT(interrupt->text, "a fatal error stopped all cards of the hive; %s is at fault",
                culprit ? culprit->identity.card : "the log does not say which");
    interrupt->new_in_third_release = true;
    struct driver_event of_node = *interrupt;
    of_node.severity = culprit ? SEVERITY_APPLICATION : SEVERITY_FATAL;
    of_node.judged_once = true; // a counter that names the card restarts with the driver
    if (is_first)
        events_add(inspection->driver.events, &inspection->driver.event_count, &of_node);
    interrupt->severity = SEVERITY_WARNING;
    interrupt->action = ACTION_NONE;
    for (int i = 0; is_first && i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (is_other_card_of_hive(logger, gpu))
            events_add(gpu->telemetry.events, &gpu->telemetry.event_count, interrupt);
    }
}

// Firmware that has failed to answer again and again, and gives no reading now, has hung.
static void warn_of_silent_firmware(struct gpu_inspection *gpu) {
    enum { TIMES_TO_WARN = 10 };
    struct driver_event *event = find_event(gpu, NO_ANSWER);
    if (event && event->count >= TIMES_TO_WARN && gpu->telemetry.readings.sensors_failed != 0) {
        event->severity = SEVERITY_WARNING;
        event->action = ACTION_RESET;
    }
}

void amd_interpret_events(struct platform_inspection *inspection) {
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        warn_of_silent_firmware(gpu);
        struct driver_event *interrupt = find_event(gpu, FATAL_INTERRUPT);
        if (interrupt && interrupt->severity == SEVERITY_FATAL)
            blame_fatal_error(inspection, gpu, interrupt);
        const struct driver_event *reset = find_event(gpu, "reset");
        if (reset && inspection_find_card(inspection, gpu->identity.card) == gpu)
            share_reset(inspection, gpu, *reset);
    }
}
