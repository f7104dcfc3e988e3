# Plain C, so that it is tested also where there is no ROCm.
add_library(gpuvet_amd_unit STATIC unit.c)
target_link_libraries(gpuvet_amd_unit PUBLIC gpuvet_common)
gpuvet_warnings(gpuvet_amd_unit)
