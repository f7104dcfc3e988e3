#include "tests/bench/grading/thread.h"

#include "platforms/sim/threads.hpp"

void run_thread(const void *kernel, kernel_args args, uint32_t threads, uint32_t rank) {
    std::vector<uint64_t> digests(threads);
    std::vector<warp_record> warps(threads);
    args.blocks = 1;
    args.digests = digests.data();
    args.warps = warps.data();
    hardware.gpu.warp_size = 32;

    sim::Block block = {};
    sim::Thread thread = {};
    thread.block = &block;
    thread.lane = rank % 32;
    thread.index = {rank, 0, 0};
    sim::current = &thread;
    sim::launch.grid = {1, 1, 1};
    sim::launch.block = {threads, 1, 1};
    void *arguments[] = {&args};
    reinterpret_cast<decltype(sim::launch.kernel)>(const_cast<void *>(kernel))(arguments);
    sim::current = nullptr;
}
