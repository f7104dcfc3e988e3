#include "platforms/host/aer.h"

#include "platforms/host/files.h"

// Messages from drivers/pci/pcie/{aer,dpc,err}.c of Linux 6.1 and 7.2. None is fatal: a job's bad
// transfer to a peer can cause them, and a GPU that they cut off is reported as missing anyway.
// Corrected errors are read from their counter instead.
static const struct line_kind kinds[] = {
    {"* Bus Error: severity=Uncorrect* (Fatal)*", "pcie fatal error", SEVERITY_WARNING,
     ACTION_REBOOT},
    {"* Bus Error: severity=Uncorrect* (Non-Fatal)*", "pcie error", SEVERITY_APPLICATION,
     ACTION_NONE},
    {"DPC: containment event*", "pcie link cut", SEVERITY_WARNING, ACTION_REBOOT},
    {"can't recover (*", "pcie recovery failed", SEVERITY_WARNING, ACTION_REBOOT},
    {"[Dd]evice recovery failed*", "pcie recovery failed", SEVERITY_WARNING, ACTION_REBOOT},
};

bool aer_parse(const char *line, struct logged_event *logged) {
    const char *text = line_split_device(line, logged->device);
    return text &&
           line_classify(text_skip(text, "AER: "), kinds, ARRAY_SIZE(kinds), &logged->event);
}
