// platforms/chip.h for NVIDIA.
#pragma once

#include <cuda_runtime_api.h>

// Each feature implies the earlier ones, except that only sm_90 has HOPPER. PAIRS means clusters of
// two blocks.
enum feature {
    FEATURE_ANY,
    FEATURE_SM75,
    FEATURE_SM80,
    FEATURE_SM89,
    FEATURE_SM90,
    FEATURE_HOPPER,
    FEATURE_PAIRS = FEATURE_SM90,
};

// An older CUDA lacks some instructions of sm_89 and later, and gets none of them.
#define NEWEST_FEATURE_ARCH (CUDART_VERSION >= 12040 ? 10000 : 800)

#if __CUDA_ARCH__ >= 750
#define IF_SM75(...) __VA_ARGS__
#else
#define IF_SM75(...)
#endif

#if __CUDA_ARCH__ >= 800
#define IF_SM80(...) __VA_ARGS__
#else
#define IF_SM80(...)
#endif

#if __CUDA_ARCH__ >= 890 && NEWEST_FEATURE_ARCH >= 890
#define IF_SM89(...) __VA_ARGS__
#else
#define IF_SM89(...)
#endif

#if __CUDA_ARCH__ >= 900 && NEWEST_FEATURE_ARCH >= 900
#define IF_SM90(...) __VA_ARGS__
#else
#define IF_SM90(...)
#endif

#if __CUDA_ARCH__ == 900 && NEWEST_FEATURE_ARCH >= 900
#define IF_HOPPER(...) __VA_ARGS__
#else
#define IF_HOPPER(...)
#endif

#define IF_PAIRS IF_SM90

enum { SATURATING_THREADS = 256, HELD_REGISTERS = 224, VOLUME_ROWS = 32, MATRIX_POOL_WORDS = 3072 };

#define INSTRUCTION_TABLE "platforms/nvidia/instructions.def"
#define PRODUCT_TABLE "platforms/nvidia/products.def"
#define ROUTE_TABLE "platforms/nvidia/routes.def"
