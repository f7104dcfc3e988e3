// What the matrix probe and its kernel agree on. `variant` is the kind of operand, and the inputs
// are MATRIX_PRODUCTS pairs of matrices, which every warp multiplies.
#pragma once

enum matrix_operand { MATRIX_HALF, MATRIX_BFLOAT16, MATRIX_INT8 };

enum { MATRIX_SIDE = 16, MATRIX_ELEMENTS = MATRIX_SIDE * MATRIX_SIDE, MATRIX_PRODUCTS = 32 };
