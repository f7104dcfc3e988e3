add_library(gpuvet_sim_node STATIC node.c)
target_link_libraries(gpuvet_sim_node PUBLIC gpuvet_common)
gpuvet_warnings(gpuvet_sim_node)
