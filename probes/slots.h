// The reference that the tile_sync and block_sync probes share.
#pragma once

#include "kernels/slots.h"
#include "probes/probe.h"

// Expects each group of `size` threads to see what all its members wrote, in each memory, slot
// width and phase.
void expect_slots(struct expectation *expected, const char *barrier, uint32_t size, uint32_t phases,
                  uint32_t *stream);
