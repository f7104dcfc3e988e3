// What the host and the kernels both know about a platform's chips. Both C and HIP C++.
//
//   enum feature         what only some architectures have; IF_feature(code) keeps code only there
//   SATURATING_THREADS      a block that keeps every sub-core of a unit busy, with all its
//   registers HELD_REGISTERS       how many of its registers such a thread can spare for patterns
//   VOLUME_ROWS          the most rows of multiply-adds that its compiler keeps in registers
//   MATRIX_POOL_WORDS    the 64-bit words of shared memory that hold the operands of each side
//
// And the names of the platform's tables, which docs/add-a-probe.md describes:
// INSTRUCTION_TABLE, PRODUCT_TABLE and ROUTE_TABLE.
#pragma once

#include "platforms/rounding.h"
#include "platforms/select.h"

#include PLATFORM_HEADER(chip.h)

// What every chip of the platform has.
#define IF_ANY(...) __VA_ARGS__

// What each thread has of a step of the matrix units, in 32-bit words.
enum { PRODUCT_WORDS = 64 };

// The part of a unit that executes an instruction.
enum circuit { CIRCUIT_INTEGER, CIRCUIT_REAL, CIRCUIT_SPECIAL, CIRCUIT_CONVERT };

// A route moves a tile of 32-bit words, with a block's threads. In both shared and global memory it
// has some spare bytes for its own use.
enum { TILE_WORDS = 1024, ROUTE_THREADS = 256, ROUTE_SPARE_BYTES = 256 };
