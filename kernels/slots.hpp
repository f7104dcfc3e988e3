// Threads that pass values through memory, with nothing but a barrier to keep them in order.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/slots.h"

class Slots {
  public:
    __device__ explicit Slots(Thread &thread) : self(thread) {}

    // The `size` threads of this thread's group exchange values `phases` times, in shared and
    // global memory and in slots of each width. Every phase but the first adds random delays.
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

    // Each width has its own bytes, because one group may start on a width while another is still
    // on the previous one.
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

            // Distinct odd weights make the sum change if any slot is wrong, or if two are swapped.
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
