# The AMD worker. Compiler and headers come from one ROCm: that of ROCM_PATH, of /opt/rocm, or of the
# hipcc on PATH. The runtime is not linked, but found when the worker runs.

find_program(HIPCC hipcc HINTS ${ROCM_PATH} ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
if(HIPCC)
    file(REAL_PATH ${HIPCC} rocm)
    cmake_path(GET rocm PARENT_PATH rocm)
    cmake_path(GET rocm PARENT_PATH rocm)
    # CMAKE_PREFIX_PATH still counts, since Spack gives each part a prefix of its own.
    set(in_rocm HINTS ${rocm} NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH
        PATH_SUFFIXES include lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
    find_path(HIP_INCLUDE hip/hip_runtime_api.h ${in_rocm})
    find_path(HSA_INCLUDE hsa/hsa.h ${in_rocm})
    find_path(ROCPRIM_INCLUDE rocprim/rocprim.hpp ${in_rocm})
    find_library(HIP_RUNTIME amdhip64 ${in_rocm})
endif()
foreach(part HIPCC HIP_INCLUDE HSA_INCLUDE HIP_RUNTIME)
    if(NOT ${part})
        message(STATUS "gpuvet: no ROCm here (${part} is not found), so the AMD worker is left out")
        return()
    endif()
endforeach()

set(rocprim_flags "")
set(sample ${CMAKE_CURRENT_BINARY_DIR}/sample.hip)
file(WRITE ${sample} "")
if(ROCPRIM_INCLUDE)
    file(WRITE ${sample} [[
#include <rocprim/warp/warp_reduce.hpp>
__global__ void sample(int *values) {
    __shared__ rocprim::warp_reduce<int, 32>::storage_type storage;
    rocprim::warp_reduce<int, 32>().reduce(values[threadIdx.x], values[threadIdx.x], storage);
}
]])
    if(NOT ROCPRIM_INCLUDE STREQUAL HIP_INCLUDE)
        set(rocprim_flags -isystem ${ROCPRIM_INCLUDE})
    endif()
endif()

# Sets `known` if the compiler, its device libraries and rocPRIM know `target`, else `complaint`.
# They can disagree: ROCm 6.4's rocPRIM refuses gfx950, and for gfx1151 that of 5.7 picks an
# instruction that the chip lacks, which shows only when code is generated. That takes seconds, so
# a success is remembered for as long as the compiler stays the same.
function(gpuvet_hipcc_knows target known complaint)
    file(TIMESTAMP ${HIPCC} installed)
    set(toolchain "${HIPCC} ${installed} ${ROCPRIM_INCLUDE}")
    if(NOT "${gpuvet_compiles_${target}}" STREQUAL toolchain)
        execute_process(COMMAND ${HIPCC} -x hip -std=c++17 -O1 --offload-arch=${target}
                --cuda-device-only ${rocprim_flags} -c ${sample} -o ${sample}.o
            RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE output)
        set(${complaint} "${output}" PARENT_SCOPE)
        if(status EQUAL 0)
            set(gpuvet_compiles_${target} "${toolchain}" CACHE INTERNAL "")
        endif()
    endif()
    string(COMPARE EQUAL "${gpuvet_compiles_${target}}" "${toolchain}" succeeded)
    set(${known} ${succeeded} PARENT_SCOPE)
endfunction()

set(GPU_TARGETS "$ENV{GPU_TARGETS}" CACHE STRING
    "AMD architectures to build for; by default those of a list that ROCm knows")
set(wanted gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1151 gfx1200 gfx1201)
if(GPU_TARGETS)
    # Code without features such as :xnack- runs in either mode; in the wrong one the runtime aborts.
    string(REGEX REPLACE ":[a-z]+[+-]" "" wanted "${GPU_TARGETS}")
    string(REGEX MATCHALL "[^;, ]+" wanted "${wanted}")
    list(REMOVE_DUPLICATES wanted)
endif()
set(targets "")
foreach(target ${wanted})
    gpuvet_hipcc_knows(${target} known complaint)
    if(known)
        list(APPEND targets ${target})
    elseif(GPU_TARGETS)
        message(FATAL_ERROR "${HIPCC} cannot compile for ${target}. Take it out of GPU_TARGETS, or "
            "set ROCM_PATH to a newer ROCm and build in a new folder.\n${complaint}")
    endif()
endforeach()
if(NOT targets)
    message(STATUS "gpuvet: ${HIPCC} compiles for no GPU, so the AMD worker is left out: "
        "${complaint}")
    return()
endif()
list(TRANSFORM targets PREPEND --offload-arch= OUTPUT_VARIABLE flags)
list(JOIN targets " " targets)
message(STATUS "gpuvet: building the AMD worker with ${HIPCC} for ${targets}")

file(STRINGS ${HIP_INCLUDE}/hip/hip_version.h hip_5 REGEX "define HIP_VERSION_MAJOR +5")
if(hip_5)
    # In clang 17 this pass widens loads from a local array, which then stays in scratch memory.
    list(APPEND flags -mllvm -disable-vector-combine)
else()
    # Newer compilers default to version 6 of the code object, which ROCm loads only from 6.3 on.
    list(APPEND flags -mcode-object-version=5)
endif()

if(GPUVET_WERROR)
    list(APPEND flags -Werror)
endif()

add_library(gpuvet_hip STATIC ${root}/platforms/amd/binding.c
    ${root}/platforms/amd/registration.c ${root}/platforms/amd/search.c)
target_compile_definitions(gpuvet_hip PUBLIC __HIP_PLATFORM_AMD__)
target_include_directories(gpuvet_hip SYSTEM PUBLIC ${HIP_INCLUDE} ${HSA_INCLUDE})
target_link_libraries(gpuvet_hip PUBLIC gpuvet_common Threads::Threads ${CMAKE_DL_LIBS})
gpuvet_warnings(gpuvet_hip)
# The build's own runtime is tried early, unless it is in AMD's folder, which an upgrade removes.
cmake_path(GET HIP_RUNTIME PARENT_PATH hip_folder)
if(NOT hip_folder MATCHES "^/opt/rocm[-/]")
    target_compile_definitions(gpuvet_hip PRIVATE GPUVET_HIP_FOLDER="${hip_folder}")
endif()

set(sources ${kernel_sources})
if(ROCPRIM_INCLUDE)
    list(APPEND sources ${library_kernel_sources})
else()
    message(STATUS "gpuvet: no rocPRIM here, so warp_reduce checks only our own sums")
endif()
# The asserts in HIP's headers call the host, and without PCIe atomics such a kernel is not launched.
gpuvet_compile_kernels(amd amd_objects SOURCES ${sources}
    COMMAND ${HIPCC} -x hip -ffp-contract=off -DNDEBUG -fPIC ${flags} ${rocprim_flags})
gpuvet_add_platform(amd ${root}/platforms/amd/links.c
    ${root}/platforms/amd/runtime.c ${root}/platforms/errors.c
    ${root}/platforms/visibility.c ${amd_objects})
target_compile_definitions(gpuvet_probes_amd PRIVATE
    GPUVET_AMD_TARGETS="${targets}" $<$<BOOL:${ROCPRIM_INCLUDE}>:GPUVET_LIBRARY>)
target_link_libraries(gpuvet_probes_amd PUBLIC gpuvet_amd_unit gpuvet_hip)

if(BUILD_TESTING)
    add_library(mock_rocm MODULE ${root}/tests/mocks/rocm.c ${root}/tests/mocks/rocm_rest.c)
    target_compile_definitions(mock_rocm PRIVATE __HIP_PLATFORM_AMD__)
    target_include_directories(mock_rocm SYSTEM PRIVATE ${HIP_INCLUDE} ${HSA_INCLUDE})
    # What a job would load: a library with kernels of its own, which binds to the job's HIP.
    add_library(hip_guest MODULE ${root}/tests/mocks/hip_guest.c ${amd_objects})
    target_link_libraries(hip_guest PRIVATE gpuvet_hip)
    add_dependencies(hip_guest gpuvet_probes_amd) # which alone must build those objects
    set_target_properties(mock_rocm hip_guest PROPERTIES LINKER_LANGUAGE CXX
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
