// What a cooperative launch tells each thread about its grid.

#include "kernels/kernel.hpp"

KERNEL(grid_group) {
    const cg::grid_group grid = cg::this_grid();
    self.report(grid.is_valid());
    self.report(grid.size());
    self.report(grid.thread_rank());
}
