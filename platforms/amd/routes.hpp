// Ways of copying a tile that only AMD has; see platforms/routes.hpp.
#pragma once

enum {
    DPP_QUAD_REVERSED = 0x1b,
    DPP_ROTATE_ROW = 0x120,
    DPP_ROTATE_WAVE = 0x13c,
    DPP_MIRROR = 0x140,
    DPP_HALF_MIRROR = 0x141,
};

__device__ inline uint32_t *copy_streaming(const Stage &stage) {
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        __builtin_nontemporal_store(__builtin_nontemporal_load(stage.global_from + i),
                                    stage.global_to + i);
    });
    return stage.global_to;
}

template <int Scope>
__device__ inline uint32_t *copy_coherently(const Stage &stage) {
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        const uint32_t word = __hip_atomic_load(stage.global_from + i, __ATOMIC_RELAXED, Scope);
        __hip_atomic_store(stage.global_to + i, word, __ATOMIC_RELAXED, Scope);
    });
    return stage.global_to;
}

// A wave loads its words four at a time from one address, and each lane keeps its own.
__device__ inline uint32_t *copy_through_scalar_cache(const Stage &stage) {
    using Constant = const __attribute__((address_space(4))) Vector<uint32_t, 4>;
    const auto *from = reinterpret_cast<Constant *>(reinterpret_cast<size_t>(stage.global_from));
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        const uint32_t first = same_on_all_lanes(i) / 4;
        KEEP_ROLLED
        for (uint32_t at = first; at < first + MAX_WARP_WIDTH / 4; at++) {
            Vector<uint32_t, 4> words = from[at];
            asm volatile("" : "+s"(words)); // or each lane would load its own word
            if (at == i / 4)
                stage.shared_to[i] = words[i % 4];
        }
    });
    return stage.shared_to;
}

// Copies through generic (flat) pointers. The empty asm hides their address spaces from the
// compiler. It must come before the selection: if we select between members of `stage`, clang 19
// keeps it in memory and makes every route generic.
__device__ inline uint32_t *copy_generically(const Stage &stage) {
    const uint32_t *global_from = stage.global_from, *shared_from = stage.shared_from;
    uint32_t *global_to = stage.global_to, *shared_to = stage.shared_to;
    asm volatile("" : "+v"(global_from), "+v"(shared_from), "+v"(global_to), "+v"(shared_to));
    return copy_as<uint32_t>(stage, stage.random & 2 ? global_to : shared_to,
                             stage.random & 1 ? global_from : shared_from);
}

// Each lane loads the word that belongs at `owner(i)`, and `send` must move it to that lane.
template <typename Owner, typename Send>
__device__ __forceinline__ uint32_t *copy_across_lanes(const Stage &stage, Owner owner, Send send) {
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        stage.shared_to[i] =
            static_cast<uint32_t>(send(static_cast<int>(stage.shared_from[owner(i)])));
    });
    return stage.shared_to;
}

template <int Control>
__device__ inline int send_by_dpp(int word) {
    return __builtin_amdgcn_update_dpp(0, word, Control, 0xf, 0xf, false);
}

template <int Control, uint32_t Flipped>
__device__ inline uint32_t *copy_by_dpp(const Stage &stage) {
    return copy_across_lanes(
        stage, [](uint32_t i) { return i ^ Flipped; }, send_by_dpp<Control>);
}

template <int Control, uint32_t Lanes, uint32_t Distance>
__device__ inline uint32_t *copy_by_rotating(const Stage &stage) {
    return copy_across_lanes(
        stage, [](uint32_t i) { return i - i % Lanes + (i + Distance) % Lanes; },
        send_by_dpp<Control>);
}

template <uint32_t Flipped>
__device__ inline uint32_t *copy_by_swizzle(const Stage &stage) {
    return copy_across_lanes(
        stage, [](uint32_t i) { return i ^ Flipped; },
        [](int word) { return __builtin_amdgcn_ds_swizzle(word, Flipped << 10 | 0x1f); });
}

#ifdef __gfx950__
// The instruction exchanges the lanes of one register that have the bit `Flipped` with those of
// another register that lack it. Here both start with the same words.
template <uint32_t Flipped>
__device__ inline uint32_t *copy_by_swapping(const Stage &stage) {
    return copy_across_lanes(
        stage, [](uint32_t i) { return i ^ Flipped; },
        [&](int word) {
            const auto both = Flipped == 16
                                  ? __builtin_amdgcn_permlane16_swap(word, word, false, false)
                                  : __builtin_amdgcn_permlane32_swap(word, word, false, false);
            return stage.rank & Flipped ? both[0] : both[1];
        });
}
#endif

template <bool Pull>
__device__ inline uint32_t *copy_by_permute(const Stage &stage) {
    const uint32_t flipped = 1 + stage.random % (MAX_WARP_WIDTH - 1);
    const auto address = static_cast<int>(4 * (stage.rank % MAX_WARP_WIDTH ^ flipped));
    return copy_across_lanes(
        stage, [&](uint32_t i) { return i ^ flipped; },
        [&](int word) {
            return Pull ? __builtin_amdgcn_ds_bpermute(address, word)
                        : __builtin_amdgcn_ds_permute(address, word);
        });
}

__device__ inline uint32_t *copy_through_scalar_registers(const Stage &stage) {
    return copy_across_lanes(
        stage, [](uint32_t i) { return i ^ 1; },
        [&](int word) {
            int mine = 0;
            KEEP_ROLLED
            for (uint32_t lane = 0; lane < MAX_WARP_WIDTH; lane++) {
                const int read = __builtin_amdgcn_readlane(word, lane ^ 1);
                mine = lane == stage.rank % MAX_WARP_WIDTH ? read : mine;
            }
            return mine;
        });
}
