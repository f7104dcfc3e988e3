// Threads that pass values through memory, with nothing but a barrier to keep them in order.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/slots.h"

class Slots {
  public:
    __device__ explicit Slots(Thread &thread) : self(thread) {}

    // Runs `phases` phases in each memory and each width, among the `size` threads of this one's
    // group. In the first of them nobody waits.
    template <typename Sync>
    __device__ __forceinline__ void exchange(uint32_t size, uint32_t phases, Sync sync) {
        auto *global = static_cast<unsigned char *>(self.args.scratch) +
                       self.block * self.block_size * SLOT_BYTES_PER_THREAD;
        in_memory(static_cast<unsigned char *>(dynamic_shared()), size, phases, sync);
        in_memory(global, size, phases, sync);
    }

  private:
    static constexpr uint32_t LONGEST_WAIT = 1500;

    Thread &self;
    uint32_t stream = 0;

    // Widths do not share bytes: a thread may start on one while another group is still on the
    // last.
    template <typename Sync>
    __device__ __forceinline__ void in_memory(unsigned char *memory, uint32_t size, uint32_t phases,
                                              Sync sync) {
        in_slots(memory + 6 * self.block_size, size, phases, sync);
        in_slots(reinterpret_cast<uint16_t *>(memory + 4 * self.block_size), size, phases, sync);
        in_slots(reinterpret_cast<uint32_t *>(memory), size, phases, sync);
    }

    template <typename T, typename Sync>
    __device__ __forceinline__ void in_slots(T *slots, uint32_t size, uint32_t phases, Sync sync) {
        const uint32_t first = self.rank - self.rank % size;
        const uint32_t end = first + size < self.block_size ? first + size : self.block_size;
        const auto key = static_cast<T>(self.block_key());
        KEEP_ROLLED
        for (uint32_t phase = 0; phase < phases; phase++) {
            const uint64_t bits = self.draw(stream++, self.rank);
            wait_cycles(phase ? static_cast<uint32_t>(bits >> 32) % (LONGEST_WAIT + 1) : 0);
            slots[self.rank] = static_cast<T>(bits ^ key);
            sync();

            // Odd weights that differ: no wrong slot, and no two that are swapped, go unseen.
            uint64_t sum = 0;
            KEEP_ROLLED
            for (uint32_t slot = first; slot < end; slot++)
                sum += uint64_t{static_cast<T>(slots[slot] ^ key)} * (2 * slot + 1);
            self.report(sum);
            sync();
            *static_cast<volatile T *>(&slots[self.rank]) = static_cast<T>(~(bits ^ key));
        }
    }
};
