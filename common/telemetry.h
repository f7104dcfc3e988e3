// What the driver says about a GPU's condition, read without touching the GPU's work.
#pragma once

#include "common/action.h"
#include "common/record.h"

// X(name, help): the readings that count errors, since the driver loaded unless the help says
// otherwise.
#define ERROR_READINGS(X)                                                                          \
    X(ecc_corrected, "Corrected memory and RAS errors")                                            \
    X(ecc_uncorrected, "Uncorrected memory and RAS errors")                                        \
    X(ecc_deferred, "Errors that have poisoned memory, which nothing has read yet")                \
    X(retired_pages, "Memory pages retired in the card's lifetime")                                \
    X(remapped_rows, "Memory rows remapped in the card's lifetime")                                \
    X(pcie_errors, "PCIe replays or correctable errors")                                           \
    X(link_errors, "NVLink or XGMI errors that took a retry or a recovery")                        \
    X(link_crc_errors, "NVLink packets that arrived damaged, and were sent again")                 \
    X(link_recoveries, "Times that an NVLink went down and had to be trained again")               \
    X(link_errors_uncorrected, "NVLink or XGMI errors that lost data or the link")

// X(name, help): every reading.
#define TELEMETRY_READINGS(X)                                                                      \
    ERROR_READINGS(X)                                                                              \
    X(remap_pending, "1 if a row remap or page retirement waits for a reset")                      \
    X(remap_failed, "1 if a row remap or page retirement failed")                                  \
    X(repair_pending, "1 if swapping in a spare unit or memory channel waits for a reset")         \
    X(inforom_corrupt, "1 if the card's InfoROM fails its checksum")                               \
    X(sram_errors_exceeded, "1 if its SRAM has had more errors than the vendor allows")            \
    X(memory_unrepairable, "1 if the driver says that its memory cannot be repaired")              \
    X(spare_memory_exhausted, "1 if it has retired as many pages or rows as are allowed")          \
    X(reset_required, "1 while the driver says that the GPU needs a reset or a reboot")            \
    X(reboot_required, "1 while the driver says that only a reboot will do")                       \
    X(temperature_celsius, "Temperature of the GPU")                                               \
    X(temperature_limit_celsius, "The highest temperature that the GPU is meant to work at")       \
    X(memory_temperature_celsius, "Temperature of the memory")                                     \
    X(memory_temperature_limit_celsius, "The highest that the memory is meant to work at")         \
    X(power_watts, "Power that the card draws")                                                    \
    X(power_limit_watts, "The cap on that power")                                                  \
    X(clock_hertz, "The clock of the compute units")                                               \
    X(sensors_failed, "1 while its sensors give errors in place of values")                        \
    X(throttled, "1 while the GPU is slowed for heat or a power fault")                            \
    X(throttled_by_heat, "1 while it is slowed for heat")                                          \
    X(throttled_by_power_fault, "1 while the board or its power supply slows it")                  \
    X(power_capped, "1 while its power cap slows it, which is no fault")                           \
    X(pcie_width, "PCIe lanes in use")                                                             \
    X(pcie_max_width, "PCIe lanes that both the GPU and its slot have")                            \
    X(iommu_translates, "1 if the host's IOMMU translates the addresses that the card uses")       \
    X(links_up, "NVLink or XGMI links that are up")                                                \
    X(links_expected, "NVLink or XGMI links that should be up")                                    \
    X(link_bit_error_ratio, "The worst NVLink's share of bits that are wrong after correction")    \
    X(fabric_recovering, "1 while its NVLink fabric is recovering from an error")                  \
    X(fabric_failed, "1 if the GPU could not join its NVLink fabric, or has lost it")              \
    X(memory_total_bytes, "Device memory")                                                         \
    X(memory_used_bytes, "Device memory in use")                                                   \
    X(memory_unowned_bytes, "Device memory in use by no process, where all can be seen")

// A reading that the driver does not offer is NAN.
struct readings {
#define X(name, help) double name;
    TELEMETRY_READINGS(X)
#undef X
};

// Whether any of its temperatures, its power or its clock is known.
bool readings_have_sensor(const struct readings *readings);

// What an event says about the hardware, mildest first. One that a job can cause is never fatal.
enum severity {
    SEVERITY_APPLICATION, // nothing: a job caused it, or it is routine
    SEVERITY_UNKNOWN,     // our tables lack it
    SEVERITY_WARNING,
    SEVERITY_FATAL,
};

// One kind of event that the driver has logged since boot. A name whose severity depends on the
// message's fields is one kind for each severity.
struct driver_event {
    char name[24]; // "xid 79", "reset"
    enum severity severity;
    int64_t count;
    int64_t last_at;     // µs since boot; tells a new event from one already cleared
    char text[128];      // the driver's message for the latest one
    enum action action;  // what the vendor advises, or ACTION_NONE
    bool requests_reset; // it is fatal until the reading `reset_required` is 0 again
    bool reset_by_peer;  // resetting a linked GPU has reset this one too
    bool judged_once; // its severity rests on signs that may be gone later, so the first one stands
    bool counted_by_first_release; // gpuvet's first release also changed a verdict for it
    bool new_in_third_release;     // neither of the first two did
};

enum { MAX_DRIVER_EVENTS = 16 };

struct telemetry {
    struct readings readings;
    struct driver_event events[MAX_DRIVER_EVENTS];
    int32_t event_count;
    bool reset_is_inferred; // `reset_required` is 0 only because the log has no request
};

extern const struct names severity_names;
extern const struct record readings_record, telemetry_record;
// An event's released fields, for the status and the history; and all of them, for the inspector.
extern const struct record driver_event_record, inspected_event_record;
