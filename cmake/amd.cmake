# The AMD worker.

find_program(HIPCC hipcc)
find_library(HIP_RUNTIME amdhip64)
if(NOT HIPCC OR NOT HIP_RUNTIME)
    message(STATUS "gpuvet: no hipcc or no HIP runtime here, so the AMD worker is left out")
    return()
endif()

set(GPU_TARGETS "gfx908;gfx90a;gfx1030" CACHE STRING "AMD architectures to build for")
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE flags)
list(JOIN GPU_TARGETS " " targets)
message(STATUS "gpuvet: building the AMD worker for ${targets}")

find_path(ROCPRIM_INCLUDE rocprim/rocprim.hpp)
set(sources ${kernel_sources})
if(ROCPRIM_INCLUDE)
    list(APPEND sources ${library_kernel_sources})
endif()
gpuvet_compile_kernels(amd amd_objects SOURCES ${sources}
    COMMAND ${HIPCC} -x hip -ffp-contract=off -fPIC ${flags})
gpuvet_add_worker(amd ${root}/platforms/amd/runtime.c ${root}/platforms/visibility.c ${amd_objects})
target_compile_definitions(gpuvet-worker-amd PRIVATE __HIP_PLATFORM_AMD__
    GPUVET_AMD_TARGETS="${targets}" $<$<BOOL:${ROCPRIM_INCLUDE}>:GPUVET_LIBRARY>)
target_link_libraries(gpuvet-worker-amd PRIVATE ${HIP_RUNTIME})
set_target_properties(gpuvet-worker-amd PROPERTIES LINKER_LANGUAGE CXX)
