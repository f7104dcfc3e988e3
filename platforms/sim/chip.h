// platforms/chip.h for the simulator, which is kept small.
#pragma once

enum feature { FEATURE_ANY, FEATURE_PAIRS };

#define IF_PAIRS(...) __VA_ARGS__

enum { SATURATING_THREADS = 64, HELD_REGISTERS = 32, VOLUME_ROWS = 32, MATRIX_POOL_WORDS = 128 };

#define INSTRUCTION_TABLE "platforms/sim/instructions.def"
#define PRODUCT_TABLE "platforms/sim/products.def"
#define ROUTE_TABLE "platforms/routes.def"
