#include "platforms/sim/hardware.h"

#include <string.h>
#include <unistd.h>

struct sim_hardware hardware;

void hardware_select_gpu(int gpu) {
    hardware.current = gpu;
    hardware.gpu = hardware.gpus[gpu];
    if (hardware.gpu.fault.hot && !hardware.hot)
        hardware.gpu.fault.kind = FAULT_NONE;
}

void hardware_open(const struct sim_gpu *gpu, uint64_t seed) {
    hardware.gpus[hardware.gpu_count++] = *gpu;
    hardware_select_gpu(0);
    hardware.rng = hardware_scramble(seed);
    hardware.fault_rng = hardware_random();
    if (!gpu->fault.repeatable && getentropy(&hardware.fault_rng, sizeof hardware.fault_rng) < 0)
        hardware.fault_rng += (uint64_t)getpid();
}

void hardware_fill_with_junk(void *memory, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        const uint64_t junk = hardware_random();
        memcpy((char *)memory + at, &junk, bytes - at < sizeof junk ? bytes - at : sizeof junk);
    }
}
