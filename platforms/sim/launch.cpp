// The simulated GPU's dispatcher: which block runs on which unit, and in what order.

#include <cfenv>
#include <csignal>
#include <numeric>

#include "platforms/sim/threads.hpp"

namespace sim {
namespace {

constexpr double SECONDS_PER_LAUNCH = 2e-6, SECONDS_PER_THREAD = 1e-8;

template <typename T>
void shuffle(std::vector<T> &items) {
    for (auto left = static_cast<uint32_t>(items.size()); left > 1; left--)
        std::swap(items[left - 1], items[hardware_random_below(left)]);
}

std::vector<uint32_t> in_random_order(uint32_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    shuffle(numbers);
    return numbers;
}

std::vector<uint32_t> working_units() {
    std::vector<uint32_t> units;
    for (uint32_t unit : in_random_order(static_cast<uint32_t>(hardware.gpu.units)))
        if (!fault_fires_on_unit(FAULT_IDLE_UNIT, unit))
            units.push_back(unit);
    return units;
}

void place_block(Block &block, uint32_t number, uint32_t unit, uint32_t slot) {
    const dim3 grid = launch.grid;
    block.index = {number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y};
    block.unit = unit;
    block_start(block, slot);
}

// Runs blocks that are resident together. False if their threads wait for each other for ever.
bool run_to_end(std::vector<Block> &blocks) {
    for (;;) {
        for (uint32_t i : in_random_order(static_cast<uint32_t>(blocks.size())))
            block_run(blocks[i]);

        bool ended = true;
        for (Block &block : blocks) {
            if (block.at_grid_barrier.size() != block.live)
                return false;
            ended = ended && block.live == 0;
            std::swap(block.ready, block.at_grid_barrier);
        }
        memory_apply_stuck_bit();
        if (ended)
            return true;
    }
}

enum class LaunchKind { ORDINARY, PAIRS, COOPERATIVE };

hipError_t dispatch(uint32_t count, LaunchKind kind) {
    const std::vector<uint32_t> units = working_units();
    std::vector<uint32_t> order = in_random_order(count);
    std::vector<Block> resident(kind == LaunchKind::COOPERATIVE ? count : 1);
    if (kind == LaunchKind::PAIRS) {
        std::iota(order.begin(), order.end(), 0);
        resident.resize(2);
        resident[0].partner = &resident[1];
        resident[1].partner = resident.data();
    }
    for (uint32_t next = 0; next < count && !units.empty();) {
        for (uint32_t slot = 0; slot < resident.size(); slot++, next++)
            place_block(resident[slot], order[next], units[next % units.size()], slot);
        if (!run_to_end(resident))
            return hipErrorLaunchFailure;
    }
    return hipSuccess;
}

hipError_t start(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                 LaunchKind kind) {
    const bool cooperative = kind == LaunchKind::COOPERATIVE;
    const uint32_t blocks = grid.x * grid.y * grid.z, threads = block.x * block.y * block.z;
    if (blocks == 0 || threads == 0 || threads > SIM_MAX_THREADS || block.z > SIM_MAX_BLOCK_Z ||
        shared_bytes > SIM_SHARED_BYTES || (cooperative && !hardware.gpu.cooperative) ||
        (kind == LaunchKind::PAIRS && grid.x % 2))
        return hipErrorInvalidValue;
    if (cooperative && (blocks > static_cast<uint32_t>(hardware.gpu.units) ||
                        fault_fires(FAULT_REFUSE_COOPERATIVE)))
        return hipErrorCooperativeLaunchTooLarge;

    if (fault_fires(FAULT_KERNEL_ERROR))
        return hipErrorLaunchFailure;
    if (fault_fires(FAULT_CRASH))
        raise(SIGSEGV);
    hardware.hung = hardware.hung || fault_fires(FAULT_HANG);
    if (hardware.hung || fault_fires(FAULT_DROP_LAUNCH))
        return hipSuccess;

    const auto entry = reinterpret_cast<decltype(launch.kernel)>(const_cast<void *>(kernel));
    launch = {entry, arguments, grid, block, cooperative, rng_next(&hardware.fault_rng)};
    hardware.used_link = false;
    memory_apply_stuck_bit();
    // A GPU's arithmetic does not follow the host's floating-point mode.
    std::fenv_t callers;
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
    const hipError_t error = dispatch(blocks, kind);
    std::fesetenv(&callers);
    if (!hardware.used_link)
        hardware.seconds += (SECONDS_PER_LAUNCH + SECONDS_PER_THREAD * blocks * threads) *
                            (fault_fires(FAULT_SLOW_GPU) ? hardware.gpu.fault.factor : 1);
    return hardware.illegal_access ? hipErrorLaunchFailure : error;
}

} // namespace
} // namespace sim

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes, hipStream_t /*stream*/) {
    return sim::start(kernel, grid, block, arguments, shared_bytes, sim::LaunchKind::ORDINARY);
}

hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                      unsigned shared_bytes, hipStream_t /*stream*/) {
    return sim::start(kernel, grid, block, arguments, shared_bytes, sim::LaunchKind::COOPERATIVE);
}

hipError_t sim_launch_pairs(const void *kernel, dim3 grid, dim3 block, void **arguments,
                            size_t shared_bytes) {
    return sim::start(kernel, grid, block, arguments, shared_bytes, sim::LaunchKind::PAIRS);
}
