// Operations that simulated threads do together: shuffles, votes and barriers.
#pragma once

#include "platforms/sim/threads.hpp"

namespace sim {

// A shuffle among a tile of `size` lanes: returns the `value` of lane `source` of the warp, which
// has `words` 32-bit words. Reading from a lane that takes no part returns junk.
uint64_t exchange(uint32_t size, uint64_t value, uint32_t source, unsigned words);

// The lanes of the warp that vote yes.
uint64_t vote(bool yes);

void tile_barrier(uint32_t size);
void block_barrier();
void grid_barrier();

// Lets any other thread of the block go first.
void yield();

// Whether the fault is of this kind, sits on the current thread's lane, and fires now.
inline bool fault_fires_on_lane(fault_kind kind) {
    return hardware.gpu.fault.kind == kind &&
           current->lane == static_cast<uint32_t>(hardware.gpu.fault.lane) &&
           fault_fires_on_unit(kind, current->block->unit);
}

} // namespace sim
