// Numbers 1 to 172 and their actions are those of NVIDIA's Xid catalogue of October 2025. Numbers
// 173 to 176, the messages' fields and the SXids are from the open kernel modules of 595.45.04.
#include "platforms/nvidia/xid_catalogue.h"

#include <string.h>

#include "platforms/host/files.h"

#define BIT(number) (1UL << (number))

// clang-format off
#define NOT_KNOWN {SEVERITY_UNKNOWN, ACTION_NONE}
#define HARMLESS {SEVERITY_APPLICATION, ACTION_NONE}
#define WARNING(action) {SEVERITY_WARNING, ACTION_##action}
#define FATAL(action) {SEVERITY_FATAL, ACTION_##action}

struct row {
    int first, last;
    struct xid_impact impact;
};

// What the catalogue calls unused is left out, and so is unknown. Where it says to ignore an Xid or
// to restart the job, that is harmless, unless it tells of memory or units that are wearing out.
static const struct row catalogue[] = {
    {8, 8, HARMLESS},                    // a channel was idle for too long
    {11, 11, HARMLESS},                  // a bad stream of commands
    {13, 14, HARMLESS},                  // an exception in a kernel; a test's error
    {25, 25, HARMLESS},                  // a bad stream of commands
    {31, 32, HARMLESS},                  // a page fault; a bad stream of commands
    {37, 41, HARMLESS},                  // a firmware method; copy engines
    {43, 45, HARMLESS},                  // a job's channel was stopped, or cleaned up
    {46, 46, FATAL(RESET)},              // the GPU has stopped
    {48, 48, FATAL(RESET)},              // a double-bit error
    {54, 54, FATAL(REBOOT)},             // a power cable is not connected
    {60, 60, HARMLESS},                  // the video processor
    {62, 62, FATAL(RESET)},              // a microcontroller has halted
    {63, 63, WARNING(NONE)},             // a row was remapped or a page retired
    {64, 64, FATAL(RESET)},              // that could not be recorded
    {66, 72, HARMLESS},                  // the driver's own accesses; decoder, class and copy errors
    {74, 74, FATAL(RESET)},              // NVLink, unless its registers say less
    {75, 77, HARMLESS},                  // copy engines
    {78, 78, WARNING(CHECK_SOFTWARE)},   // a vGPU did not start
    {79, 79, FATAL(REBOOT)},             // fallen off the bus
    {80, 80, HARMLESS},                  // commands with a wrong checksum
    {82, 86, HARMLESS},                  // media and copy engines
    {88, 89, HARMLESS},                  // decoders
    {92, 92, WARNING(NONE)},             // many single-bit errors
    {93, 93, HARMLESS},                  // the InfoROM is written too often
    {94, 94, WARNING(NONE)},             // a memory error that one job suffered
    {95, 95, FATAL(RESET)},              // one that all jobs suffered
    {96, 108, HARMLESS},                 // media engines; test messages; a peer's bad address
    {109, 109, WARNING(RESET)},          // a context switch timed out, which a job can cause
    {110, 110, FATAL(RESET)},            // a security fault
    {119, 120, FATAL(RESET)},            // the GSP timed out, or failed
    {121, 121, HARMLESS},                // corrected errors on the link to a Grace CPU
    {126, 135, HARMLESS},                // copy engines
    {136, 136, FATAL(RESET)},            // a link did not train
    {137, 137, HARMLESS},                // a job's forbidden access over NVLink
    {139, 139, HARMLESS},                // a media engine
    {140, 140, FATAL(RESET)},            // a memory error that was not recovered from
    {141, 142, HARMLESS},                // CUDA's fast path; an encoder
    {143, 143, FATAL(RESET)},            // the GPU did not start
    {144, 150, WARNING(NONE)},           // NVLink 5, unless the message says how grave
    {151, 151, FATAL(REBOOT)},           // keys could not be rotated
    {152, 153, HARMLESS},                // the deep learning accelerator
    {155, 156, FATAL(RESET)},            // software took a link down; a unit awaits retirement
    {157, 157, WARNING(NONE)},           // there is no spare for that unit
    {158, 158, FATAL(RESET)},            // a fatal timeout
    {159, 159, WARNING(RESET)},          // an error on the CPU's link, which harms managed memory
    {160, 161, WARNING(NONE)},           // a memory channel was retired, or could not be
    {162, 165, HARMLESS},                // power smoothing, and its wear
    // For the rest the catalogue gives no action, so each goes with its nearest relative.
    {166, 166, WARNING(CHECK_SOFTWARE)}, // traffic on a link before it was encrypted
    {167, 167, FATAL(RESET)},            // a fatal timeout on PCIe
    {168, 168, WARNING(NONE)},           // less memory is usable
    {169, 169, FATAL(RESET)},            // a microcontroller has halted
    {170, 170, WARNING(NONE)},           // an error on an encrypted link
    {171, 173, FATAL(RESET)},            // 48 in DRAM or in SRAM; the CPU's link has failed
    {174, 174, HARMLESS},                // a job's process was ended
    {175, 176, WARNING(NONE)},           // the memory system; corrected errors on PCIe
};

// An NVSwitch's driver says of most errors how grave they are; these are the others. After a fatal
// one every GPU and switch of the node must be reset together, for which a reboot is the sure way.
static const struct row ungraded_sxids[] = {
    {10004, 10004, WARNING(NONE)},       // it is slowing itself for heat
    {10005, 10005, HARMLESS},            // it has cooled
    {10006, 10006, FATAL(REBOOT)},       // it has shut down for heat
    {10007, 10009, WARNING(REBOOT)},     // its registers cannot be read; its firmware did not start
    {10010, 10010, HARMLESS},            // confidential computing refused a request
    {25010, 25010, WARNING(NONE)},       // a link did not train
    {26001, 26008, WARNING(REBOOT)},     // its microcontroller has failed
    {27001, 27007, WARNING(NONE)},       // a cable's module has failed
    {28001, 28001, WARNING(NONE)},       // such a module is warm
    {28002, 28002, HARMLESS},            // no longer
    {28003, 28003, WARNING(NONE)},       // it is too hot
    {28004, 28004, HARMLESS},            // no longer
    {28005, 28005, WARNING(REBOOT)},     // the modules were turned off
};
// clang-format on

// A message may start with a process's name, which a user chooses, so the driver's own words are
// the last of their kind. Returns what follows them, or NULL.
static const char *after_last(const char *text, const char *words) {
    const char *found = NULL;
    for (const char *at = strstr(text, words); at; at = strstr(at + 1, words))
        found = at + strlen(words);
    return found;
}

struct xid_impact xid_recovery_action(unsigned long action) {
    static const struct xid_impact actions[] = {
        HARMLESS,
        FATAL(RESET),
        FATAL(REBOOT),
        WARNING(NONE),           // stop the traffic between peers, and ask again
        FATAL(RESET),            // once its jobs have ended
        WARNING(CHECK_SOFTWARE), // recover the IMEX domain
    };
    return action < ARRAY_SIZE(actions) ? actions[action] : (struct xid_impact)NOT_KNOWN;
}

// "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
static void read_recovery_action(const char *text, struct xid_impact *impact) {
    const char *action = after_last(text, ") to 0x");
    if (action)
        *impact = xid_recovery_action(strtoul(action, NULL, 16));
}

// "NVLink: fatal error detected on link 3(0x1, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)". Some bits of these
// registers may be ignored; some follow from another error, or matter only if they come again.
static void read_nvlink_registers(const char *text, struct xid_impact *impact) {
    static const struct {
        unsigned long harmless, mild;
    } registers[7] = {
        [0] = {BIT(0) | BIT(23) | BIT(30), BIT(1) | BIT(4) | BIT(5) | BIT(20) | BIT(27) | BIT(29)},
        [2] = {0, BIT(0) | BIT(1) | BIT(2) | BIT(6) | BIT(16) | BIT(17) | BIT(18) | BIT(19)},
        [3] = {0, BIT(16) | BIT(17)},
        [4] = {BIT(20) | BIT(23) | BIT(26) | BIT(29),
               BIT(18) | BIT(19) | BIT(21) | BIT(22) | BIT(24) | BIT(25) | BIT(27) | BIT(28)},
    };
    const char *link = after_last(text, "error detected on link ");
    const char *at = link ? strchr(link, '(') : NULL;
    unsigned long any = 0, mild = 0;
    for (size_t i = 0; at && i < ARRAY_SIZE(registers) && (*at == '(' || *at == ','); i++) {
        char *end = NULL;
        const unsigned long bits = strtoul(at + 1, &end, 16);
        if (bits & ~registers[i].harmless & ~registers[i].mild)
            return;
        any |= bits;
        mild |= bits & registers[i].mild;
        at = end;
    }
    if (any)
        *impact = mild ? (struct xid_impact)WARNING(RESET) : (struct xid_impact)HARMLESS;
}

// "Contained: CE User Channel (0x9). RST: No, D-RST: No": a reset now, or once the GPU is drained.
static void read_containment(const char *text, struct xid_impact *impact) {
    const char *resets = after_last(text, " RST: ");
    if (resets && (text_after(resets, "Yes, D-RST: ") || text_after(resets, "No, D-RST: Yes")))
        *impact = (struct xid_impact)FATAL(RESET);
}

// The driver pads its words into columns.
static bool follows_word(const char *text, const char *at, const char *word) {
    while (at > text && at[-1] == ' ')
        at--;
    const size_t length = strlen(word);
    return (size_t)(at - text) >= length && text_after(at - length, word);
}

// "NETIR_LINK_EVT  Fatal   XC0 i0 Link 08 (0x004505c6 0x00000000 ...)". In Xid 149, bits 20 to 25
// of the first word say why a link went down, and for two reasons the catalogue asks for no reset.
static void read_nvlink5_error(int xid, const char *text, struct xid_impact *impact) {
    const char *rest = after_last(text, " XC");
    if (!rest)
        return;
    const char *mark = rest - strlen("XC"), *words = strchr(rest, '(');
    const unsigned long reason =
        xid == 149 && words ? strtoul(words + 1, NULL, 16) >> 20 & 0x3f : 0;
    if (follows_word(text, mark, " Nonfatal"))
        *impact = (struct xid_impact)HARMLESS;
    else if (follows_word(text, mark, " Fatal") && reason != 0x26 && reason != 0x28)
        *impact = (struct xid_impact)FATAL(RESET);
}

static struct xid_impact look_up(const struct row *rows, size_t count, int number) {
    for (const struct row *row = rows; row < rows + count; row++)
        if (number >= row->first && number <= row->last)
            return row->impact;
    return (struct xid_impact)NOT_KNOWN;
}

struct xid_impact sxid_look_up(int sxid, const char *text) {
    if (text_after(text, "Fatal") || strstr(text, "Shutting Down"))
        return (struct xid_impact)FATAL(REBOOT);
    if (text_after(text, "Non-fatal") || text_after(text, "Correctable"))
        return (struct xid_impact)HARMLESS;
    return look_up(ungraded_sxids, ARRAY_SIZE(ungraded_sxids), sxid);
}

struct xid_impact xid_look_up(int xid, const char *text) {
    struct xid_impact impact = look_up(catalogue, ARRAY_SIZE(catalogue), xid);
    if (xid == 74)
        read_nvlink_registers(text, &impact);
    else if (xid == 94)
        read_containment(text, &impact);
    else if (xid >= 144 && xid <= 150)
        read_nvlink5_error(xid, text, &impact);
    else if (xid == XID_RECOVERY_ACTION)
        read_recovery_action(text, &impact);
    return impact;
}
