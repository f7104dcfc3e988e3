// A simulated kernel's threads. Each is a fiber that runs until it must wait; the next to run is
// drawn at random from its block, so nothing but a barrier orders two threads.
#pragma once

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <vector>

#include "platforms/sim/runtime.h"

// C++ cannot see jansson's header inside extern "C" for the first time.
#include <jansson.h>
extern "C" {
#include "platforms/sim/hardware.h"
}

namespace sim {

// A tile's level is the base-2 logarithm of its size, from 1 to 64 lanes.
constexpr unsigned TILE_LEVELS = 7;

struct Block;
struct Warp;

struct Thread {
    boost::context::detail::fcontext_t context;
    Block *block;
    Warp *warp;
    uint32_t lane;
    uint32_t source; // the lane whose word it wants from a shuffle
    uint64_t sent;
    uint64_t received;
    uint64_t cycles;
    uint32_t barriers_passed;
    dim3 index;
};

struct Warp {
    Thread *lanes;
    uint64_t live; // lanes that exist and have not ended
    std::array<uint64_t, TILE_LEVELS> waiting;
};

struct Block {
    dim3 index;
    uint32_t unit;
    Block *partner;      // in a launch of pairs
    uint64_t fault_seed; // decides which of its barriers a fault disables
    uint32_t live;
    std::vector<Thread> threads;
    std::vector<Warp> warps;
    std::vector<Thread *> ready, at_block_barrier, at_grid_barrier;
    alignas(128) std::array<unsigned char, SIM_SHARED_BYTES> shared;
};

struct Launch {
    void (*kernel)(const void *argument);
    const void *argument;
    dim3 grid, block;
    bool cooperative;
    uint64_t fault_seed;
};

extern Launch launch;
extern Thread *current;

// Makes `block` ready to run, with a stack for each thread from the `slot`th set of stacks.
void block_start(Block &block, uint32_t slot);

// Runs `block` until none of its threads can go on.
void block_run(Block &block);

// Runs other threads until someone has put the current one back among the ready.
void wait();

// Call when a thread ends: releases the threads that were waiting only for it.
void release_waiters(Thread &ended);

} // namespace sim
