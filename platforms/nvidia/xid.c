#include "platforms/nvidia/xid.h"

#include <stdio.h>
#include <string.h>

#include "platforms/host/files.h"
#include "platforms/nvidia/xid_catalogue.h"

static void describe(const char *family, int number, struct xid_impact impact, const char *text,
                     struct driver_event *event) {
    *event = (struct driver_event){.severity = impact.severity, .action = impact.action};
    event->count = 1;
    TEXT_FORMAT(event->name, "%s %d", family, number);
    TEXT_SET(event->text, text);
}

static bool was_counted_by_first_release(int xid, enum severity severity) {
    static const int fatal[] = {48, 62, 64, 74, 79, 95, 119, 120, 140, 143};
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        if (xid == fatal[i])
            return true;
    return severity == SEVERITY_WARNING && (xid == 63 || xid == 92 || xid == 94 || xid == 109);
}

void xid_describe(int xid, const char *text, struct driver_event *event) {
    describe("xid", xid, xid_look_up(xid, text), text, event);
    event->requests_reset = xid == XID_RECOVERY_ACTION && event->severity == SEVERITY_FATAL;
    event->counted_by_first_release = was_counted_by_first_release(xid, event->severity);
}

void sxid_describe(int sxid, const char *text, struct driver_event *event) {
    describe("sxid", sxid, sxid_look_up(sxid, text), text, event);
}

// NOLINTBEGIN(cert-err34-c): the widths rule out overflow

// The number in "...): 79, text", with the text; or 0.
static int read_number(const char *line, const char **text) {
    const char *rest = strstr(line, "): ");
    int number = 0, length = 0;
    if (!rest || sscanf(rest, "): %6d%n", &number, &length) != 1 || number <= 0)
        return 0;
    *text = rest + length + strspn(rest + length, ", ");
    return number;
}

// "NVRM: Xid (PCI:0000:05:00): 79, text". "PCI:" is optional, and MIG adds " GPU-I:05" before ")".
static bool parse_gpu_line(const char *address, struct logged_event *logged) {
    unsigned domain = 0, bus = 0, slot = 0;
    const char *text = NULL;
    const int xid = read_number(address, &text);
    if (!xid || sscanf(text_skip(address, "PCI:"), "%8x:%2x:%2x", &domain, &bus, &slot) != 3)
        return false;
    TEXT_FORMAT(logged->device, "%04x:%02x:%02x.", domain, bus, slot);
    xid_describe(xid, text, &logged->event);
    logged->supersedes =
        xid == XID_RECOVERY_ACTION && logged->event.severity == SEVERITY_APPLICATION;
    return true;
}

// Messages from nv-pci.c, osapi.c and osinit.c of the open kernel modules. A GPU that is off the
// bus gets one like the first, but with a line break after the address.
static bool parse_refusal(const char *text, struct logged_event *logged) {
    static const struct line_kind kinds[] = {
        {"The NVIDIA *GPU * (PCI ID: *", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
        {"ignoring the legacy GPU *", EVENT_DECLINED, SEVERITY_APPLICATION, ACTION_NONE},
        {"GPU *: RmInitAdapter failed!*", EVENT_INIT_FAILED, SEVERITY_APPLICATION, ACTION_NONE},
    };
    const char *named = strstr(text, "GPU ");
    unsigned domain = 0, bus = 0, slot = 0, function = 0;
    if (!named || strstr(text, "fallen off") ||
        sscanf(named, "GPU %8x:%2x:%2x.%1x", &domain, &bus, &slot, &function) != 4 ||
        !line_classify(text, kinds, ARRAY_SIZE(kinds), &logged->event))
        return false;
    TEXT_FORMAT(logged->device, "%04x:%02x:%02x.%x", domain, bus, slot, function);
    // The message has several lines, and those after the first give the reason.
    char *reason = logged->event.text;
    const size_t size = sizeof logged->event.text;
    if (strchr(text, '\n'))
        *reason = '\0';
    for (const char *line = strchr(text, '\n'); line; line = strchr(line, '\n')) {
        line = text_skip(line + 1, "NVRM: ");
        text_append(reason, size, "%s%.*s", *reason ? " " : "", (int)strcspn(line, "\n"), line);
    }
    return true;
}

// NOLINTEND(cert-err34-c)

// "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, text", and then two lines of details.
static bool parse_switch_line(const char *instance, struct logged_event *logged) {
    const char *address = text_after(instance + strspn(instance, "0123456789"), ": SXid (");
    const char *text = NULL;
    const int sxid = address ? read_number(address, &text) : 0;
    if (!sxid || text_after(text, "Severity ") || text_after(text, "Data {"))
        return false;
    logged->device[0] = '\0';
    sxid_describe(sxid, text, &logged->event);
    TEXT_FORMAT(logged->event.text, "NVSwitch %.*s: %s", (int)strspn(instance, "0123456789"),
                instance, text);
    return true;
}

// Only the line's start is trusted, since other messages quote names that users choose.
bool xid_parse(const char *line, struct logged_event *logged) {
    const char *address = text_after(line, "NVRM: Xid (");
    const char *instance = text_after(line, "nvidia-nvswitch");
    const char *text = text_after(line, "NVRM: ");
    if (address)
        return parse_gpu_line(address, logged);
    return instance ? parse_switch_line(instance, logged) : text && parse_refusal(text, logged);
}
