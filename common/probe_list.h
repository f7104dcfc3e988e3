// Every probe, in running order. The cooperative ones come last, so that their hang loses no other
// result.
#pragma once

#define PROBE_LIST(X)                                                                              \
    X(launch)                                                                                      \
    X(tile_rank)                                                                                   \
    X(shuffle)                                                                                     \
    X(tile_sync)                                                                                   \
    X(block_sync)                                                                                  \
    X(warp_reduce)                                                                                 \
    X(block_scan)                                                                                  \
    X(arithmetic)                                                                                  \
    X(matrix)                                                                                      \
    X(atomics)                                                                                     \
    X(shared_memory)                                                                               \
    X(memory)                                                                                      \
    X(transfer)                                                                                    \
    X(cooperative_launch)                                                                          \
    X(grid_sync)
