// Each platform's device.hpp provides HIP's device API under HIP's names, and the following.
//
//   MAX_WARP_WIDTH        the widest tile that compiles
//   warp_width()          lanes in a warp
//   unit_register()       where this warp runs, for platform_unit_number()
//   cycle_counter()       this unit's clock; cycles_since(start) allows for its wrapping
//   wait_cycles(n)        lets about n cycles pass
//   warp_sync()           a barrier for the warp's lanes, and their memory
//   dynamic_shared()      the block's dynamic shared memory
//   STATIC_SHARED(type, name, count)   declares a kernel's one array in static shared memory
//   shfl_wraps_source()   whether a tile's shfl takes its source lane modulo the tile's size
//   half_add(), bfloat16_add()   on the values' bits, rounding to nearest even
//   halves_fma()          the same for two halves in a word
//   fma_rounded<rounding>(a, b, sums)   adds each a[i]·b[i] to sums[i], of floats or doubles
//   atomic_add_real()     adds a float or a double, by the hardware's own instruction if it has one
//   count_ones(), count_leading_zeros(), reverse_bits(), swap_bytes()   of 32 bits
//   same_on_all_lanes(x)  returns x, and tells the compiler that it is uniform
//   circuit_output(circuit, bits, width)   returns `bits`; the simulator can corrupt them
//   keep_in_registers(words)   forces the whole array into registers at this point
//   publish_to_engines()  before a barrier: copy engines and matrix units will see earlier stores
//   pair_sync(), partners_shared(mine), send_to_partner(place, word, spare)   IF_PAIRS; a whole
//                         block sends, and goes on once all of its partner's words have come
//   over_link(place, word)   returns `word`; the simulator can corrupt it on a link
//   EXPORT_KERNEL(name)   gives the host `name`_kernel(), the address of `name`_entry
#pragma once

#include "platforms/chip.h"

#include PLATFORM_HEADER(device.hpp)

namespace cg = cooperative_groups;

#ifdef __HIPCC_RTC__
#define EXPORT_KERNEL(name)
#else
#define EXPORT_KERNEL(name)                                                                        \
    extern "C" const void *name##_kernel() {                                                       \
        return reinterpret_cast<const void *>(KERNEL_ADDRESS(name##_entry));                       \
    }
#endif

// Before HIP 5.7, a source lane past the tile read the next tile.
template <unsigned Size, typename T>
__device__ inline T tile_shfl(const cg::thread_block_tile<Size> &tile, T value, unsigned source) {
    return tile.shfl(value, static_cast<int>(shfl_wraps_source() ? source : source % Size));
}
