// Constants shared by the atomics probe and its kernels. All counters start filled with
// POISON_BYTE.
#pragma once

// Exchanges are checked by their sum: the values taken out, plus the final one, equal the values
// put in.
enum { COUNTER_ADD, COUNTER_MAX, COUNTER_CAS, COUNTER_EXCHANGE, COUNTER_TAKEN, COUNTERS };

enum { ATOMIC_ITERATIONS = 16 };

// Only one thread in this many adds by compare-and-swap, since each success makes all others retry.
enum { CAS_EVERY = 16 };
