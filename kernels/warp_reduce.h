// What the warp_reduce probe and its kernels agree on. `variant` is the logical warp's size.
#pragma once

// For each type and each kind of input, the host supplies these rows, each with a word for every
// thread of the block.
enum { ROW_VALUE, ROW_SECOND_FIELD, ROW_CONTROL, REDUCE_ROWS };

// INPUT_RANDOM is used only for floating-point types, and only in sums over every lane.
enum input_kind { INPUT_DENSE, INPUT_SPARSE, INPUT_RANDOM, INPUT_KINDS };

// A control word: the random count of valid lanes in its low byte, and the segment flags.
enum { CONTROL_VALID = 0xff, CONTROL_HEAD = 0x100, CONTROL_TAIL = 0x200 };

// The shared memory that a thread may use.
enum { REDUCE_SHARED_PER_THREAD = 48 };
