#include "platforms/sim/threads.hpp"

#include <memory>

namespace sim {

namespace context = boost::context::detail;

Launch launch;
Thread *current;

namespace {

// Not a multiple of the page size, or the tops of all stacks would share one set of the cache.
constexpr size_t STACK_BYTES = (32 << 10) + 448;

Thread scheduler;

char *stacks_of(uint32_t slot) {
    static std::vector<std::unique_ptr<char[]>> sets;
    while (sets.size() <= slot)
        sets.emplace_back(new char[STACK_BYTES * SIM_MAX_THREADS]);
    return sets[slot].get();
}

Thread *pick_ready_thread(Block &block) {
    if (block.ready.empty())
        return &scheduler;
    Thread *&drawn = block.ready[hardware_random_below(static_cast<uint32_t>(block.ready.size()))];
    Thread *next = drawn;
    drawn = block.ready.back();
    block.ready.pop_back();
    return next;
}

void save_context(context::transfer_t from) {
    static_cast<Thread *>(from.data)->context = from.fctx;
}

void switch_to(Thread *next) {
    Thread *self = current;
    if (next == self)
        return;
    current = next;
    save_context(context::jump_fcontext(next->context, self));
}

void thread_main(context::transfer_t from) {
    save_context(from);
    launch.kernel(launch.argument);

    current->warp->live &= ~(uint64_t{1} << current->lane);
    current->block->live--;
    release_waiters(*current);
    wait();
}

} // namespace

void wait() {
    switch_to(pick_ready_thread(*current->block));
}

void block_start(Block &block, uint32_t slot) {
    const dim3 shape = launch.block;
    const auto width = static_cast<uint32_t>(hardware.gpu.warp_size);
    block.live = shape.x * shape.y * shape.z;
    block.fault_seed = rng_next(&hardware.fault_rng);
    block.threads.assign(block.live, {});
    block.warps.assign((block.live + width - 1) / width, {});
    block.ready.clear();
    block.at_block_barrier.clear();
    block.at_grid_barrier.clear();
    hardware_fill_with_junk(block.shared.data(), block.shared.size());

    char *stacks = stacks_of(slot);
    for (uint32_t rank = 0; rank < block.live; rank++) {
        Thread &thread = block.threads[rank];
        thread.block = &block;
        thread.lane = rank % width;
        thread.warp = &block.warps[rank / width];
        thread.warp->lanes = &thread - thread.lane;
        thread.warp->live |= uint64_t{1} << thread.lane;
        thread.index = {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y};
        thread.context =
            context::make_fcontext(stacks + (rank + 1) * STACK_BYTES, STACK_BYTES, thread_main);
        block.ready.push_back(&thread);
    }
}

void block_run(Block &block) {
    current = &scheduler;
    switch_to(pick_ready_thread(block));
}

} // namespace sim
