#include "platforms/amd/unit.h"

#include <fnmatch.h>

#include "common/record.h"
#include "common/text.h"

enum { ARRAY_SHIFT = 4, ENGINE_SHIFT = 5, DIE_SHIFT = 8 };

// The same architectures as in unit_register() of device.hpp.
static const struct unit_id_layout {
    const char *pattern;
    uint32_t bits;
    bool rdna;
} layouts[] = {
    {"gfx90[8a]", CDNA_UNIT_BITS, false},
    {"gfx942", CDNA_UNIT_BITS | CDNA_DIE_BITS, false},
    {"gfx950", CDNA_UNIT_BITS | CDNA_DIE_BITS, false},
    {"gfx10[13]?", GFX10_UNIT_BITS, true},
    {"gfx11[05]?", RDNA_UNIT_BITS, true},
    {"gfx120[01]", RDNA_UNIT_BITS, true},
};

static const struct unit_id_layout *find_layout(const char *arch) {
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (fnmatch(layouts[i].pattern, arch, 0) == 0)
            return &layouts[i];
    return NULL;
}

int32_t amd_unit_number(const char *arch, uint32_t unit_register) {
    const struct unit_id_layout *layout = find_layout(arch);
    if (!layout || unit_register & ~layout->bits)
        return UNKNOWN;
    if (!layout->rdna)
        return (int32_t)(unit_register >> 8);
    const uint32_t pair = unit_register >> 10 & 0xf, array = unit_register >> 16 & 1;
    return (int32_t)(unit_register >> 18 << ENGINE_SHIFT | array << ARRAY_SHIFT | pair);
}

void amd_unit_place(const char *arch, int32_t unit, char *place, size_t size) {
    const struct unit_id_layout *layout = find_layout(arch);
    const int die = unit >> DIE_SHIFT, engine = unit >> ENGINE_SHIFT & 7;
    const int array = unit >> ARRAY_SHIFT & 1, within = unit & 0xf;
    if (!layout || unit < 0)
        place[0] = '\0';
    else if (layout->rdna)
        text_format(place, size, "shader engine %d, array %d, workgroup processor %d", engine,
                    array, within);
    else if (layout->bits & CDNA_DIE_BITS) // CDNA's engines have one array each
        text_format(place, size, "die %d, shader engine %d, compute unit %d", die, engine, within);
    else
        text_format(place, size, "shader engine %d, compute unit %d", engine, within);
}
