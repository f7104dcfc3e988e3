// platforms/matrix.hpp on tensor cores. WMMA loads and stores its own fragments, so their layout
// does not matter.
#pragma once

#include <mma.h>

#if __CUDA_ARCH__ >= 700
template <typename Operand, typename Sum>
__device__ inline void wmma_product(const void *a, const void *b, Sum *d) {
    namespace wmma = nvcuda::wmma;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, Operand, wmma::row_major> rows;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, Operand, wmma::col_major> columns;
    wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sums;
    wmma::load_matrix_sync(rows, static_cast<const Operand *>(a), 16);
    wmma::load_matrix_sync(columns, static_cast<const Operand *>(b), 16);
    wmma::fill_fragment(sums, 0);
    wmma::mma_sync(sums, rows, columns, sums);
    wmma::mma_sync(sums, rows, columns, sums);
    wmma::store_matrix_sync(d, sums, 16, wmma::mem_row_major);
}
#endif

__device__ inline void matrix_product_half(const uint16_t *a, const uint16_t *b, float *d) {
#if __CUDA_ARCH__ >= 700
    wmma_product<__half>(a, b, d);
#endif
}

__device__ inline void matrix_product_bfloat16(const uint16_t *a, const uint16_t *b, float *d) {
#if __CUDA_ARCH__ >= 800
    wmma_product<__nv_bfloat16>(a, b, d);
#endif
}

__device__ inline void matrix_product_int8(const int8_t *a, const int8_t *b, int32_t *d) {
#if __CUDA_ARCH__ >= 750
    wmma_product<signed char>(a, b, d);
#endif
}
