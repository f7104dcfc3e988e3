// Where simulated threads meet: shuffles, votes and barriers.
#pragma once

#include "platforms/sim/threads.hpp"

namespace sim {

// Among a tile of `size` lanes: gives what lane `source` of the warp sends, in its low `words`
// 32-bit words. From a lane that takes no part, that is junk.
uint64_t exchange(uint32_t size, uint64_t value, uint32_t source, unsigned words);

// The lanes of the warp that vote yes.
uint64_t vote(bool yes);

void tile_barrier(uint32_t size);
void block_barrier();
void grid_barrier();

// Lets any other thread of the block go first.
void yield();

// Whether the fault is of this kind, sits on the current thread's lane, and strikes now.
inline bool fault_fires_on_lane(fault_kind kind) {
    return hardware.gpu.fault.kind == kind &&
           current->lane == static_cast<uint32_t>(hardware.gpu.fault.lane) &&
           fault_fires_on_unit(kind, current->block->unit);
}

} // namespace sim
