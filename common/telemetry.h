// What the driver says about a GPU's condition, read without touching the GPU's work.
#pragma once

#include "common/record.h"

// X(name, help). Counts of errors are since the driver loaded, unless the help says otherwise.
#define TELEMETRY_READINGS(X)                                                                      \
    X(ecc_corrected, "Corrected memory and RAS errors")                                            \
    X(ecc_uncorrected, "Uncorrected memory and RAS errors")                                        \
    X(retired_pages, "Memory pages retired in the card's lifetime")                                \
    X(remapped_rows, "Memory rows remapped in the card's lifetime")                                \
    X(remap_pending, "1 if a row remap or page retirement waits for a reset")                      \
    X(remap_failed, "1 if a row remap or page retirement failed")                                  \
    X(temperature_celsius, "Temperature of the GPU")                                               \
    X(throttled, "1 while the hardware slows itself for heat or a power fault")                    \
    X(pcie_width, "PCIe lanes in use")                                                             \
    X(pcie_max_width, "PCIe lanes that both the GPU and its slot have")                            \
    X(pcie_errors, "PCIe replays or correctable errors")                                           \
    X(memory_total_bytes, "Device memory")                                                         \
    X(memory_used_bytes, "Device memory in use")

// A reading that the driver does not offer is NAN.
struct readings {
#define X(name, help) double name;
    TELEMETRY_READINGS(X)
#undef X
};

enum severity { SEVERITY_APPLICATION, SEVERITY_WARNING, SEVERITY_FATAL };

// One kind of event that the driver logged for a GPU since boot.
struct driver_event {
    char name[24]; // "xid 79", "reset"
    enum severity severity;
    int64_t count;
    int64_t last_at; // µs since boot; tells a new event from one already cleared
    char text[128];  // the driver's words for the latest
};

enum { MAX_DRIVER_EVENTS = 16 };

struct telemetry {
    struct readings readings;
    struct driver_event events[MAX_DRIVER_EVENTS];
    int32_t event_count;
};

extern const struct names severity_names;
extern const struct record readings_record, driver_event_record, telemetry_record;
