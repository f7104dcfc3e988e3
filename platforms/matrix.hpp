// The matrix units, as one function for each kind of operand:
//
//   matrix_product_half(a, b, d), matrix_product_bfloat16(a, b, d), matrix_product_int8(a, b, d)
//
// A whole warp calls one to set d = a·b + a·b, so that the accumulator's input is used too. All
// are 16 x 16 and aligned to 32 bytes; `a` and `d` are by rows, `b` by columns. Where the target
// lacks the instruction, and platform_traits says so, the function does nothing.
#pragma once

#include "platforms/device.hpp"

#include PLATFORM_HEADER(matrix.hpp)
