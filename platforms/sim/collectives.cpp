#include "platforms/sim/collectives.hpp"

namespace sim {
namespace {

constexpr uint32_t BALLOT = UINT32_MAX; // as a source lane: gather every lane's low bit

uint64_t tile_around(uint32_t lane, unsigned level) {
    const uint32_t size = 1U << level;
    return (~uint64_t{0} >> (64 - size)) << (lane & ~(size - 1));
}

template <typename Visit>
void for_each_lane(Warp &warp, uint64_t lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1)
        visit(warp.lanes[__builtin_ctzll(lanes)]);
}

uint64_t word_from(const Warp &warp, uint64_t members, uint32_t source) {
    return source < 64 && (members >> source & 1) ? warp.lanes[source].sent : hardware_random();
}

void apply_shared_stuck_bit(Block &block) {
    const sim_fault &fault = hardware.gpu.fault;
    if (fault_fires_on_unit(FAULT_SHARED_BIT, block.unit))
        block.shared[static_cast<size_t>(fault.offset)] |= static_cast<uint8_t>(1 << fault.bit);
}

// Completes the tile's shuffle, vote or barrier if all its live lanes have arrived.
void release_tile_if_complete(Thread &thread, unsigned level) {
    Warp &warp = *thread.warp;
    const uint64_t members = warp.live & tile_around(thread.lane, level);
    if (!members || (warp.waiting[level] & members) != members)
        return;

    uint64_t votes = 0;
    if (warp.lanes[__builtin_ctzll(members)].source == BALLOT)
        for_each_lane(warp, members, [&](Thread &lane) { votes |= (lane.sent & 1) << lane.lane; });
    warp.waiting[level] &= ~members;
    for_each_lane(warp, members, [&](Thread &lane) {
        lane.received = lane.source == BALLOT ? votes : word_from(warp, members, lane.source);
        lane.block->ready.push_back(&lane);
    });
}

void release_block_if_complete(Block &block) {
    if (block.live == 0 || block.at_block_barrier.size() != block.live)
        return;
    apply_shared_stuck_bit(block);
    std::swap(block.ready, block.at_block_barrier);
}

uint64_t join_collective(uint32_t size, uint64_t value, uint32_t source) {
    Thread &self = *current;
    const auto level = static_cast<unsigned>(__builtin_ctz(size));
    self.sent = value;
    self.source = source;
    self.cycles++;
    self.warp->waiting[level] |= uint64_t{1} << self.lane;
    release_tile_if_complete(self, level);
    wait();
    return self.received;
}

// Whether the fault disables this barrier. All threads at a barrier have passed equally many, so
// they get the same answer.
bool barrier_fails(fault_kind kind, uint64_t fault_seed) {
    const uint32_t number = current->barriers_passed++;
    return hardware.gpu.fault.kind == kind &&
           fault_fires_at(hardware_scramble(fault_seed + number));
}

bool on_faulty_unit() {
    return current->block->unit == static_cast<uint32_t>(hardware.gpu.fault.unit);
}

} // namespace

uint64_t exchange(uint32_t size, uint64_t value, uint32_t source, unsigned words) {
    const bool misrouted = fault_fires_on_lane(FAULT_SHUFFLE_LANE);
    uint64_t received = join_collective(size, value, misrouted ? source ^ 1 : source);
    for (unsigned word = 0; word < words; word++)
        if (fault_fires_on_lane(FAULT_SHUFFLE_BIT))
            received ^= uint64_t{1} << hardware.gpu.fault.bit << 32 * word;
    return received;
}

uint64_t vote(bool yes) {
    return join_collective(static_cast<uint32_t>(hardware.gpu.warp_size), yes, BALLOT);
}

void tile_barrier(uint32_t size) {
    const uint64_t tile = static_cast<uint64_t>(current - current->block->threads.data()) / size;
    if (barrier_fails(FAULT_TILE_BARRIER, current->block->fault_seed + (tile << 32)) &&
        on_faulty_unit())
        return;
    join_collective(size, 0, current->lane);
}

void block_barrier() {
    Block &block = *current->block;
    if (barrier_fails(FAULT_BLOCK_BARRIER, block.fault_seed) && on_faulty_unit())
        return;
    block.at_block_barrier.push_back(current);
    release_block_if_complete(block);
    wait();
}

void grid_barrier() {
    if (barrier_fails(FAULT_GRID_BARRIER, launch.fault_seed))
        return;
    current->block->at_grid_barrier.push_back(current);
    wait();
}

void yield() {
    current->block->ready.push_back(current);
    wait();
}

void release_waiters(Thread &ended) {
    for (unsigned level = 0; level < TILE_LEVELS; level++)
        if (ended.warp->waiting[level])
            release_tile_if_complete(ended, level);
    release_block_if_complete(*ended.block);
}

} // namespace sim
