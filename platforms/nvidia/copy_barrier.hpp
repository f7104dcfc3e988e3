// A barrier in shared memory that counts the bytes which asynchronous copies have delivered.
#pragma once

__device__ inline uint32_t shared_address(const void *pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

#if __CUDA_ARCH__ >= 900
class CopyBarrier {
  public:
    const uint32_t address, phase;

    __device__ CopyBarrier(void *eight_bytes, uint32_t earlier_phases)
        : address(shared_address(eight_bytes)), phase(earlier_phases) {}

    // One thread calls this before any copy starts or any thread waits. The barrier is initialised
    // only in phase 0, because compute-sanitizer loses track of one that is invalidated and
    // initialised again.
    __device__ void expect(uint32_t bytes) const {
        if (phase == 0)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;"
                         "fence.mbarrier_init.release.cluster; fence.proxy.async;" ::"r"(address)
                         : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                     "r"(bytes)
                     : "memory");
    }

    // Gives up after some seconds of running, so that lost bytes are a wrong result and no hang.
    __device__ void wait() const {
        uint32_t done = 0;
#pragma unroll 1
        for (uint32_t tries = 0; !done && tries < 1 << 20; tries++) {
            __nanosleep(100);
            asm volatile("{.reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 "
                         "p, [%1], %2, 1000; selp.u32 %0, 1, 0, p;}"
                         : "=r"(done)
                         : "r"(address), "r"(phase % 2)
                         : "memory");
        }
    }
};
#endif
