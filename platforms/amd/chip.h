// platforms/chip.h for AMD. platforms/amd/runtime.c gives the host the same features by name.
#pragma once

enum feature {
    FEATURE_ANY,
    FEATURE_PAIRS, // no chip has it
    FEATURE_CDNA,  // MI100 and later
    FEATURE_CDNA2, // MI200 and later
    FEATURE_MI100,
    FEATURE_MI300, // which alone has FP8 without a negative zero, and TF32
    FEATURE_MI350,
    FEATURE_WMMA, // RDNA 3 and 4
    FEATURE_RDNA4,
    FEATURE_DOTS, // all of those, and RDNA 2
};

#define IF_PAIRS(...)

#ifdef __gfx908__
#define IF_MI100(...) __VA_ARGS__
#else
#define IF_MI100(...)
#endif

#ifdef __gfx942__
#define IF_MI300(...) __VA_ARGS__
#else
#define IF_MI300(...)
#endif

#ifdef __gfx950__
#define IF_MI350(...) __VA_ARGS__
#else
#define IF_MI350(...)
#endif

#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define IF_CDNA2(...) __VA_ARGS__
#else
#define IF_CDNA2(...)
#endif

#if defined(__gfx1200__) || defined(__gfx1201__)
#define IF_RDNA4(...) __VA_ARGS__
#else
#define IF_RDNA4(...)
#endif

#ifdef __GFX11__
#define IF_RDNA3(...) __VA_ARGS__
#else
#define IF_RDNA3(...)
#endif

#ifdef __gfx1030__
#define IF_DOTS(...) __VA_ARGS__
#else
#define IF_DOTS(...) IF_CDNA(__VA_ARGS__) IF_WMMA(__VA_ARGS__)
#endif

#define IF_CDNA(...) IF_MI100(__VA_ARGS__) IF_CDNA2(__VA_ARGS__)
#define IF_WMMA(...) IF_RDNA3(__VA_ARGS__) IF_RDNA4(__VA_ARGS__)

enum { SATURATING_THREADS = 512, HELD_REGISTERS = 208, VOLUME_ROWS = 16, MATRIX_POOL_WORDS = 3072 };

#define INSTRUCTION_TABLE "platforms/amd/instructions.def"
#define PRODUCT_TABLE "platforms/amd/products.def"
#define ROUTE_TABLE "platforms/amd/routes.def"
