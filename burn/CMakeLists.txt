add_library(gpuvet_burn STATIC
    baseline.c baseline_file.c burn.c comparison.c differences.c host_memory.c link_test.c links.c run.c state.c
    stats.c throughput.c
)
target_link_libraries(gpuvet_burn PUBLIC gpuvet_monitor)
gpuvet_warnings(gpuvet_burn)
