// Every probe, in running order. The cooperative ones come late, so that their hang loses few
// results. Only the new ones follow: where they are unvalidated, their crash must lose none that
// count.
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
    X(grid_sync)                                                                                   \
    X(registers)                                                                                   \
    X(data_movement)                                                                               \
    X(instructions)                                                                                \
    X(arithmetic_volume)                                                                           \
    X(matrix_volume)
