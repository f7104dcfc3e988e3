add_library(gpuvet_inspector STATIC
    ../platforms/host/files.c ../platforms/host/inspection.c ../platforms/nvidia/xid.c
    ../platforms/sim/inspect.c)
target_link_libraries(gpuvet_inspector PUBLIC gpuvet_common gpuvet_sim_node)
gpuvet_warnings(gpuvet_inspector)

add_executable(gpuvet-inspector main.c)
target_link_libraries(gpuvet-inspector PRIVATE gpuvet_inspector)
gpuvet_warnings(gpuvet-inspector)
gpuvet_install_worker(gpuvet-inspector)
