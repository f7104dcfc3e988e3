// Our own sums over logical warps of any size, by shuffles and through shared memory.

#include "kernels/warp_reduce.hpp"

// Two ways (the `Carrier` below) for lane `lane` of a logical warp to fetch the value of lane
// `source`.
struct ByShuffle {
    template <typename T>
    __device__ static T fetch(const Thread &self, T value, uint32_t lane, uint32_t source) {
        const auto from = static_cast<int>((self.rank - lane + source) % warp_width());
        if constexpr (sizeof value <= sizeof(unsigned))
            return from_bits<T>(__shfl(static_cast<unsigned>(to_bits(value)), from));
        else
            return from_bits<T>(__shfl(static_cast<unsigned long long>(to_bits(value)), from));
    }

    template <typename T>
    __device__ static Pair<T> fetch(const Thread &self, Pair<T> pair, uint32_t lane,
                                    uint32_t source) {
        return {fetch(self, pair.first, lane, source), fetch(self, pair.second, lane, source)};
    }
};

struct BySharedMemory {
    template <typename T>
    __device__ static T fetch(const Thread &self, T value, uint32_t lane, uint32_t source) {
        T *slots = logical_warp_memory<T>(self.rank - lane);
        slots[lane] = value;
        warp_sync();
        value = slots[source];
        warp_sync();
        return value;
    }
};

template <typename Carrier, typename T>
class OwnSums {
  public:
    static constexpr bool sums_to_all = true;

    __device__ explicit OwnSums(const Thread &thread)
        : self(thread), size(thread.args.variant), lane(thread.rank % size) {}

    __device__ T first(T value) const {
        return sum_up_to(value, size - 1);
    }
    __device__ T first(T value, int valid) const {
        return sum_up_to(value, static_cast<uint32_t>(valid - 1) % size);
    }
    __device__ void in_place(T &value) const {
        value = first(value);
    }
    __device__ T all(T value) const {
        return Carrier::fetch(self, first(value), lane, 0);
    }
    __device__ T all(T value, int valid) const {
        return Carrier::fetch(self, first(value, valid), lane, 0);
    }
    __device__ T from_head(T value, bool head) const {
        return sum_up_to(value, segment_end(uint64_t{__ballot(head)} >> 1));
    }
    __device__ T to_tail(T value, bool tail) const {
        return sum_up_to(value, segment_end(__ballot(tail)));
    }

  private:
    const Thread &self;
    const uint32_t size, lane;

    // `ends` has a bit for each lane of the whole warp that ends a segment.
    __device__ uint32_t segment_end(uint64_t ends) const {
        const unsigned long long ahead =
            ends >> self.rank % warp_width() | uint64_t{1} << (size - 1 - lane);
        return lane + static_cast<uint32_t>(__ffsll(ahead)) - 1;
    }

    // The sum from this lane to `last`. The reference adds in the same order.
    __device__ T sum_up_to(T sum, uint32_t last) const {
        KEEP_ROLLED
        for (uint32_t reach = 1; reach < size; reach *= 2) {
            const bool within = lane + reach <= last;
            const T other = Carrier::fetch(self, sum, lane, within ? lane + reach : lane);
            if (within)
                sum = static_cast<T>(sum + other);
        }
        return sum;
    }
};

template <typename T>
using ShuffleSums = OwnSums<ByShuffle, T>;
template <typename T>
using SharedMemorySums = OwnSums<BySharedMemory, T>;

// Machine code: shuffle
KERNEL(reduce_by_shuffle) {
    report_sums<ShuffleSums>(self);
}

// Machine code: shared_memory
KERNEL(reduce_by_shared_memory) {
    report_sums<SharedMemorySums>(self);
}
