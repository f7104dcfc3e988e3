// What the atomics probe and its kernels agree on. All counters start as poison.
#pragma once

// Exchanges keep their sum: what they took out, and what the last one left, is what went in.
enum { COUNTER_ADD, COUNTER_MAX, COUNTER_CAS, COUNTER_EXCHANGE, COUNTER_TAKEN, COUNTERS };

enum { ATOMIC_ITERATIONS = 16 };

// Only one thread in this many adds by compare-and-swap, since each success makes all others retry.
enum { CAS_EVERY = 16 };
