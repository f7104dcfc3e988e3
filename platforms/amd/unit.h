// Where a wave runs, from the hardware's id registers. The fields are those of SQ_WAVE_HW_ID and
// SQ_WAVE_HW_ID1 in amdgpu's register headers. Both C and HIP C++.
#pragma once

enum {
    // GCN and CDNA: HW_ID's compute unit (11:8), shader array (12) and shader engine (15:13). Since
    // gfx942, kernels add the die from the register XCC_ID.
    CDNA_UNIT_BITS = 0xff00,
    CDNA_DIE_SHIFT = 16,
    CDNA_DIE_BITS = 0xf << CDNA_DIE_SHIFT,
    // RDNA: HW_ID1's pair of compute units (13:10), shader array (16) and shader engine (20:18).
    RDNA_UNIT_BITS = 0x1d3c00,
    // gfx10 has four engines at most, and leaves the top bit undefined.
    GFX10_UNIT_BITS = 0x0d3c00,
};

#ifndef __cplusplus
#include <stddef.h>
#include <stdint.h>

// The unit that a kernel's unit_register() names on `arch`: die << 8 | engine << 5 | array << 4 |
// unit. UNKNOWN for an architecture that we do not know, or bits that no kernel would give.
int32_t amd_unit_number(const char *arch, uint32_t unit_register);

void amd_unit_place(const char *arch, int32_t unit, char *place, size_t size);
#endif
