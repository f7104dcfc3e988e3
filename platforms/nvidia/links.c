#include "platforms/nvidia/links.h"

#include <fnmatch.h>
#include <math.h>

#include "platforms/host/links.h"

enum { MAX_LINKS = 72, LINK_ASLEEP = 2, FABRIC_UNSUPPORTED = 0, FABRIC_COMPLETED = 3 };

// The value of `fabric_failed` for a GPU that has yet to join, until its peers have been read.
enum { NOT_JOINED = -1 };

// What one event of a counter means.
enum meaning {
    RESENT,      // a packet arrived damaged, and was sent again
    REPLAYED,    // a packet was sent again, or was marked as bad before it reached this link
    RECOVERED,   // the link went down, and was trained again
    LOST,        // data or the link was lost
    ERROR_RATIO, // not a counter: a mantissa in bits 8 to 11, and a negative exponent below them
    MEANING_COUNT,
};

// Each generation of NVLink has some of these. Errors that forward error correction fixes are left
// out.
static const struct {
    enum nvml_field field;
    enum meaning meaning;
} counters[] = {
    {FIELD_LINK_CRC_ERRORS, RESENT},         {FIELD_LINK_REPLAYS, REPLAYED},
    {FIELD_LINK_RECOVERIES, RECOVERED},      {FIELD_NVLINK5_EFFECTIVE_ERRORS, RESENT},
    {FIELD_NVLINK5_REMOTE_ERRORS, REPLAYED}, {FIELD_NVLINK5_RECOVERIES, RECOVERED},
    {FIELD_NVLINK5_MALFORMED_PACKETS, LOST}, {FIELD_NVLINK5_BUFFER_OVERRUNS, LOST},
    {FIELD_NVLINK5_RECEIVE_ERRORS, LOST},    {FIELD_NVLINK5_HEADER_ERRORS, LOST},
    {FIELD_NVLINK5_INTEGRITY_ERRORS, LOST},  {FIELD_NVLINK5_SYMBOL_ERRORS, LOST},
    {FIELD_NVLINK5_FAILED_RECOVERIES, LOST}, {FIELD_NVLINK5_EFFECTIVE_BER, ERROR_RATIO},
};

struct link_totals {
    double sums[MEANING_COUNT];         // NAN until a counter has been read
    bool incomplete[MEANING_COUNT];     // a counter gave an error
    bool lacking[ARRAY_SIZE(counters)]; // the GPU does not have it, so it is not asked for again
};

static void add_value(struct link_totals *totals, enum meaning meaning, double value) {
    double *sum = &totals->sums[meaning];
    if (meaning != ERROR_RATIO) {
        *sum = fmax(*sum, 0) + value;
        return;
    }
    const unsigned packed = (unsigned)fmin(value, UINT16_MAX);
    const unsigned mantissa = packed >> 8 & 0xf, exponent = packed & 0xff;
    *sum = fmax(*sum, exponent == 0xff ? 0 : mantissa / pow(10, exponent));
}

// A link that is down is read too, since a failed recovery leaves it so, but it need not answer.
static void count_errors(struct nvml_gpu *gpu, unsigned link, bool up, struct link_totals *totals) {
    nvmlFieldValue_t fields[ARRAY_SIZE(counters)];
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        if (!totals->lacking[i])
            fields[count++] = (nvmlFieldValue_t){.fieldId = counters[i].field, .scopeId = link};
    if (count > 0)
        nvml_read_fields(gpu, fields, count);

    const nvmlFieldValue_t *field = fields;
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        if (totals->lacking[i])
            continue;
        const nvmlReturn_t error = field->nvmlReturn;
        if (!error)
            add_value(totals, counters[i].meaning, nvml_field_number(field));
        else if (up && (nvml_lacks(error) || error == NVML_ERROR_INVALID_ARGUMENT))
            totals->lacking[i] = true;
        else if (up)
            totals->incomplete[counters[i].meaning] = true;
        field++;
    }
}

// Gives a sum only if all its counters answered: a partial one would look like new errors later.
static void report_errors(struct nvml_gpu *gpu, struct link_totals *totals,
                          struct readings *readings) {
    double *sums = totals->sums;
    // Old drivers count only over all links.
    if (isnan(sums[RECOVERED]) && isnan(sums[LOST])) {
        sums[RESENT] = nvml_read_field(gpu, FIELD_ALL_FLIT_CRC_ERRORS, 0) +
                       nvml_read_field(gpu, FIELD_ALL_DATA_CRC_ERRORS, 0);
        sums[REPLAYED] = nvml_read_field(gpu, FIELD_ALL_REPLAYS, 0);
        sums[RECOVERED] = nvml_read_field(gpu, FIELD_ALL_RECOVERIES, 0);
    }
    for (enum meaning meaning = 0; meaning < MEANING_COUNT; meaning++)
        if (totals->incomplete[meaning])
            sums[meaning] = NAN;
    readings->link_crc_errors = sums[RESENT];
    readings->link_recoveries = sums[RECOVERED];
    readings->link_errors_uncorrected = sums[LOST];
    readings->link_bit_error_ratio = sums[ERROR_RATIO];
    if (!totals->incomplete[REPLAYED])
        readings->link_errors = fmax(sums[REPLAYED], 0) + sums[RECOVERED];
}

// A GPU with no link up may be in a virtual machine that is not meant to join a fabric, so it is
// judged only if the fabric itself says that it has too few links.
static void read_fabric(struct nvml_gpu *gpu, struct readings *readings) {
    // The health mask has flags of two bits each, and then four bits that name a misconfiguration.
    enum { DEGRADED = 0, ROUTE_RECOVERY = 2, ROUTE_UNHEALTHY = 4, TIMEOUT_RECOVERY = 6, YES = 1 };
    enum { CONFIGURATION = 8, CORRECT = 1, TOO_FEW_LINKS = 5 };
    struct nvml_fabric fabric = {.version = NVML_VERSION_OF(fabric, 2U)};
    if (NVML_ASK(gpu, DeviceGetGpuFabricInfoV, &fabric) || fabric.state == FABRIC_UNSUPPORTED)
        return;
    if (fabric.state != FABRIC_COMPLETED && readings->links_up > 0)
        readings->fabric_failed = NOT_JOINED;
    if (fabric.state != FABRIC_COMPLETED || fabric.status == NVML_ERROR_NOT_SUPPORTED)
        return;
    const unsigned mask = fabric.health, configuration = mask >> CONFIGURATION & 0xf;
    if (readings->links_up == 0 && configuration != TOO_FEW_LINKS)
        return;
    readings->fabric_failed = fabric.status != NVML_SUCCESS || configuration > CORRECT ||
                              (mask >> DEGRADED & 3) == YES || (mask >> ROUTE_UNHEALTHY & 3) == YES;
    readings->fabric_recovering =
        (mask >> ROUTE_RECOVERY & 3) == YES || (mask >> TIMEOUT_RECOVERY & 3) == YES;
}

void nvidia_read_links(struct nvml_gpu *gpu, struct readings *readings) {
    const double count = nvml_read_field(gpu, FIELD_LINK_COUNT, 0);
    struct link_totals totals = {.sums = {NAN, NAN, NAN, NAN, NAN}};
    int present = 0, up = 0;
    for (unsigned link = 0; link < count && link < MAX_LINKS; link++) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        const nvmlReturn_t error = NVML_ASK(gpu, DeviceGetNvLinkState, link, &state);
        if (error == NVML_ERROR_NOT_SUPPORTED || error == NVML_ERROR_INVALID_ARGUMENT)
            continue;
        if (error)
            return;
        const bool is_up = state == NVML_FEATURE_ENABLED ||
                           nvml_read_field(gpu, FIELD_LINK_STATE, link) == LINK_ASLEEP;
        present++;
        up += is_up;
        count_errors(gpu, link, is_up, &totals);
    }
    if (!isnan(count))
        links_set_up(readings, up, present);
    if (present == 0)
        return;
    if (up > 0 && nvml_read_field(gpu, FIELD_SWITCH_LINK_COUNT, 0) > 0)
        readings->links_expected = present;
    if (up > 0 || totals.sums[LOST] > 0)
        report_errors(gpu, &totals, readings);
    read_fabric(gpu, readings);
}

static bool reaches_switch(const struct gpu_inspection *gpu) {
    return gpu->telemetry.readings.links_expected > 0;
}

// MIG turns a GPU's links off, and so also those of a GPU that is bridged to it.
static bool has_links_turned_off(const struct platform_inspection *inspection,
                                 const struct gpu_inspection *gpu) {
    bool peer_has_mig = false, has_switch = reaches_switch(gpu);
    for (int i = 0; i < inspection->gpu_count; i++) {
        const struct gpu_inspection *other = &inspection->gpus[i];
        peer_has_mig |= gpus_are_peers(gpu, other) && other->access == ACCESS_UNSUPPORTED;
        has_switch |= gpus_are_peers(gpu, other) && reaches_switch(other);
    }
    return gpu->access == ACCESS_UNSUPPORTED || (peer_has_mig && !has_switch);
}

// If no GPU has joined, the fabric manager is not running, which is no GPU's fault.
static bool has_peer_in_fabric(const struct platform_inspection *inspection,
                               const struct gpu_inspection *gpu) {
    for (int i = 0; i < inspection->gpu_count; i++)
        if (gpus_are_peers(gpu, &inspection->gpus[i]) &&
            inspection->gpus[i].telemetry.readings.fabric_failed == 0)
            return true;
    return false;
}

void nvidia_expect_links(struct platform_inspection *inspection) {
    enum { CUT_DOWN_LINKS = 8 }; // the A800 and H800 are sold with 400 GB/s, at 50 for each link
    const int count = inspection->gpu_count;
    double of_peers[MAX_GPUS];
    bool turned_off[MAX_GPUS];
    for (int i = 0; i < count; i++) {
        of_peers[i] = links_of_peers(inspection, &inspection->gpus[i], reaches_switch);
        turned_off[i] = has_links_turned_off(inspection, &inspection->gpus[i]);
    }
    for (int i = 0; i < count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        struct readings *readings = &gpu->telemetry.readings;
        if (readings->links_expected > CUT_DOWN_LINKS &&
            fnmatch("*[AH]800*", gpu->identity.model, 0) == 0)
            readings->links_expected = CUT_DOWN_LINKS;
        links_expect(readings, of_peers[i]);
        if (readings->fabric_failed == NOT_JOINED)
            readings->fabric_failed = has_peer_in_fabric(inspection, gpu) ? 1 : NAN;
        if (turned_off[i])
            readings->links_up = readings->links_expected = readings->fabric_failed = NAN;
    }
}
