// What the warp_reduce probe and its kernels agree on. `variant` is the logical warp's size.
#pragma once

// The host supplies the inputs: for each type and each of its fillings, these rows, each with a
// word for every thread of the block.
enum { ROW_VALUE, ROW_SECOND_FIELD, ROW_CONTROL, REDUCE_ROWS };

// Only floating-point types have the last, and only sums over every lane are taken of it.
enum input_kind { INPUT_DENSE, INPUT_SPARSE, INPUT_RANDOM, INPUT_KINDS };

// A control word: the random count of valid lanes in its low byte, and the segment flags.
enum { CONTROL_VALID = 0xff, CONTROL_HEAD = 0x100, CONTROL_TAIL = 0x200 };

// The shared memory that a thread may use.
enum { REDUCE_SHARED_PER_THREAD = 48 };
