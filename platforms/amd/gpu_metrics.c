// The layouts are those of kgd_pp_interface.h in Linux 7.2: versions 1.0 to 1.9, which discrete
// GPUs and MI300A have. Versions 2 and 3 are those of laptops' APUs.
#include "platforms/amd/gpu_metrics.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "platforms/host/files.h"
#include "platforms/host/links.h"

enum { XGMI_LINKS = 8, LINK_DOWN = 0, LINK_UP = 1, SAMPLE_US = 20000 };

// The numbers are the attribute ids of version 1.9, which lacks the last two.
enum attribute {
    HOTSPOT_CELSIUS = 0,
    MEMORY_CELSIUS = 1,
    WATTS = 3,
    TICKS = 9,          // of the firmware's control loop
    PROCHOT_TICKS = 10, // of those, how many it was slowed for each reason
    POWER_CAP_TICKS = 11,
    SOCKET_HEAT_TICKS = 12,
    REGULATOR_HEAT_TICKS = 13,
    MEMORY_HEAT_TICKS = 14,
    PCIE_REPLAYS = 25,
    LINK_STATES = 31,
    CLOCK_MHZ = 33,
    TAGGED_ATTRIBUTES,
    REASON_BITS = TAGGED_ATTRIBUTES, // the same for all chips
    MI300_REASON_BITS,               // a bit for each of the five reasons above
    ATTRIBUTE_COUNT,
};

struct place {
    size_t offset, width, count; // a count of 0 if this version lacks the attribute
};

struct metrics_table {
    uint8_t bytes[FILE_TEXT_SIZE];
    size_t size;
    struct place places[ATTRIBUTE_COUNT];
};

// Offsets by version; 0 for what it lacks.
static const struct metrics_layout {
    uint16_t temperatures, watts, clock, reason_bits, mi300_reason_bits, ticks, link_states,
        replays;
} layouts[] = {
    {18, 34, 54, 0, 0, 0, 0, 0},      {6, 22, 54, 0, 0, 0, 0, 0},
    {6, 22, 54, 0, 0, 0, 0, 0},       {6, 22, 54, 112, 0, 0, 0, 0},
    {4, 10, 240, 0, 40, 0, 0, 88},    {4, 10, 312, 0, 104, 0, 0, 152},
    {4, 10, 264, 0, 0, 32, 0, 104},   {4, 10, 296, 0, 0, 40, 264, 112},
    {4, 10, 296, 0, 0, 40, 264, 112},
};

static uint64_t read_little_endian(const struct metrics_table *table, size_t offset, size_t width) {
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value |= (uint64_t)table->bytes[offset + i] << 8 * i;
    return value;
}

static void locate(struct metrics_table *table, enum attribute attribute, struct place place) {
    if (place.offset && place.offset + place.width * place.count <= table->size)
        table->places[attribute] = place;
}

static void locate_fixed(struct metrics_table *table, const struct metrics_layout *layout) {
    locate(table, HOTSPOT_CELSIUS, (struct place){layout->temperatures, 2, 1});
    locate(table, MEMORY_CELSIUS, (struct place){layout->temperatures + 2U, 2, 1});
    locate(table, WATTS, (struct place){layout->watts, 2, 1});
    locate(table, CLOCK_MHZ, (struct place){layout->clock, 2, 1});
    locate(table, REASON_BITS, (struct place){layout->reason_bits, 8, 1});
    locate(table, MI300_REASON_BITS, (struct place){layout->mi300_reason_bits, 4, 1});
    locate(table, PCIE_REPLAYS, (struct place){layout->replays, 8, 1});
    locate(table, LINK_STATES, (struct place){layout->link_states, 2, XGMI_LINKS});
    for (enum attribute which = TICKS; layout->ticks && which <= MEMORY_HEAT_TICKS; which++)
        locate(table, which, (struct place){layout->ticks + 4U * (which - TICKS), 4, 1});
}

// Each attribute is a tag of 8 bytes, with its type, number and count, and then its values.
static void locate_tagged(struct metrics_table *table) {
    enum { TYPES = 8 }; // unsigned and signed, of 1, 2, 4 and 8 bytes
    size_t at = 8;
    for (uint64_t left = read_little_endian(table, 4, 4); left > 0 && at + 8 <= table->size;
         left--) {
        const uint64_t tag = read_little_endian(table, at, 8), type = tag >> 20 & 0xf,
                       number = tag >> 10 & 0x3ff;
        if (type >= TYPES)
            return;
        const struct place place = {at + 8, (size_t)1 << type / 2, tag & 0x3ff};
        if (number < TAGGED_ATTRIBUTES)
            locate(table, (enum attribute)number, place);
        at = place.offset + place.width * place.count;
    }
}

static void read_table(const char *folder, struct metrics_table *table) {
    *table = (struct metrics_table){.size = 0};
    const int fd = open(PATH("%s/gpu_metrics", folder), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    const ssize_t length = read(fd, table->bytes, sizeof table->bytes);
    close(fd);
    table->size = length > 0 ? (size_t)length : 0;

    const uint8_t major = table->bytes[2], minor = table->bytes[3];
    if (major == 1 && minor < ARRAY_SIZE(layouts))
        locate_fixed(table, &layouts[minor]);
    else if (major == 1 && minor == 9)
        locate_tagged(table);
}

// False for a value that the version lacks, or that the driver has left as all ones.
static bool read_attribute(const struct metrics_table *table, enum attribute attribute,
                           size_t index, uint64_t *value) {
    const struct place *place = &table->places[attribute];
    if (index >= place->count || place->width == 0)
        return false;
    *value = read_little_endian(table, place->offset + index * place->width, place->width);
    return *value != UINT64_MAX >> (64 - 8 * place->width);
}

static double number_of(const struct metrics_table *table, enum attribute attribute) {
    uint64_t value = 0;
    return read_attribute(table, attribute, 0, &value) ? (double)value : (double)NAN;
}

// Sets `reading` if it is still unknown. A value of 0 is ignored, since absent sensors can read 0,
// as the power of an MI250's second die does.
static void set_if_unknown(double *reading, double sensor) {
    if (isnan(*reading) && sensor > 0)
        *reading = sensor;
}

// A link that is disabled has neither state. Some drivers show a guest every link as down.
static void read_links(const struct metrics_table *table, struct readings *readings) {
    int up = 0, down = 0;
    for (size_t link = 0; link < table->places[LINK_STATES].count; link++) {
        uint64_t state = 0;
        if (read_attribute(table, LINK_STATES, link, &state)) {
            up += state == LINK_UP;
            down += state == LINK_DOWN;
        }
    }
    if (table->places[LINK_STATES].count > 0)
        links_set_up(readings, up, up + down);
}

static void set_throttle_reasons(uint64_t bits, uint64_t heat, uint64_t power_fault,
                                 uint64_t power_cap, struct readings *readings) {
    readings->throttled_by_heat = fmax(readings->throttled_by_heat, (bits & heat) != 0);
    readings->throttled_by_power_fault = (bits & power_fault) != 0;
    readings->power_capped = (bits & power_cap) != 0;
}

// From version 1.6 on, throttling is given only as running totals of ticks, so compare two samples.
// Healthy cards throttle for the odd tick, so a reason counts only if it took a tenth of the
// interval. Returns false if unknown.
static bool sample_reasons(const char *folder, const struct metrics_table *before, uint64_t *bits) {
    double slowed = 0;
    for (enum attribute which = PROCHOT_TICKS; which <= MEMORY_HEAT_TICKS; which++)
        slowed += number_of(before, which);
    *bits = 0;
    if (slowed == 0 || isnan(slowed))
        return slowed == 0;

    struct metrics_table after;
    usleep(SAMPLE_US);
    read_table(folder, &after);
    const double ticks = number_of(&after, TICKS) - number_of(before, TICKS);
    for (enum attribute which = PROCHOT_TICKS; which <= MEMORY_HEAT_TICKS; which++)
        if (10 * (number_of(&after, which) - number_of(before, which)) >= ticks)
            *bits |= 1U << (which - PROCHOT_TICKS);
    return ticks > 0;
}

static void read_reasons(const char *folder, const struct metrics_table *table,
                         struct readings *readings) {
    uint64_t bits = 0;
    if (read_attribute(table, REASON_BITS, 0, &bits))
        set_throttle_reasons(bits, UINT64_C(0x3fff) << 32, UINT64_C(3) << 46, 0xff, readings);
    else if (read_attribute(table, MI300_REASON_BITS, 0, &bits) ||
             sample_reasons(folder, table, &bits))
        set_throttle_reasons(bits, 0x1c, 0x1, 0x2, readings);
}

void amd_read_gpu_metrics(const char *folder, bool instinct, struct readings *readings) {
    struct metrics_table table;
    read_table(folder, &table);
    set_if_unknown(&readings->temperature_celsius, number_of(&table, HOTSPOT_CELSIUS));
    set_if_unknown(&readings->memory_temperature_celsius, number_of(&table, MEMORY_CELSIUS));
    set_if_unknown(&readings->power_watts, number_of(&table, WATTS));
    readings->clock_hertz = number_of(&table, CLOCK_MHZ) * 1e6;
    read_links(&table, readings);
    // A count from the other sources alone may be lower, and would make the next one look like a
    // rise.
    const bool unread = table.size == 0 && access(PATH("%s/gpu_metrics", folder), F_OK) == 0;
    readings->pcie_errors =
        instinct && unread ? NAN : fmax(readings->pcie_errors, number_of(&table, PCIE_REPLAYS));
    if (instinct)
        read_reasons(folder, &table, readings);
}
