# The NVIDIA worker. CUDA's runtime is linked in, so it needs only the driver where it runs.

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cudart_static OR CUDAToolkit_VERSION VERSION_LESS 11.4)
    message(STATUS "gpuvet: no CUDA 11.4 or later here, so the NVIDIA worker is left out")
    return()
endif()

# Each CUDA refuses host compilers that are newer than itself.
set(sample ${CMAKE_CURRENT_BINARY_DIR}/sample.cu)
file(WRITE ${sample} "")
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -E ${sample}
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint)
if(NOT status EQUAL 0)
    message(STATUS "gpuvet: ${CUDAToolkit_NVCC_EXECUTABLE} does not work here, so the NVIDIA "
        "worker is left out: ${complaint}")
    return()
endif()

# Code for a major version runs on its later minor ones. There is no PTX: compiling it would cost
# seconds in every round.
set(CUDA_TARGETS "sm_70;sm_75;sm_80;sm_89;sm_90;sm_100;sm_120" CACHE STRING
    "NVIDIA architectures to build for, where nvcc knows them")
# sm_70 code runs on sm_75 too, but lacks the int8 matrix instructions that the host expects there.
if("sm_70" IN_LIST CUDA_TARGETS AND NOT "sm_75" IN_LIST CUDA_TARGETS)
    list(APPEND CUDA_TARGETS sm_75)
endif()
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
set(targets "")
set(flags "")
foreach(target ${CUDA_TARGETS})
    if(known MATCHES "${target}\n")
        list(APPEND targets ${target})
        # wgmma needs the architecture-specific target sm_90a.
        if(target STREQUAL sm_90 AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
            set(target sm_90a)
        endif()
        string(REPLACE sm_ compute_ virtual ${target})
        list(APPEND flags -gencode arch=${virtual},code=${target})
    endif()
endforeach()
if(NOT targets)
    message(FATAL_ERROR "nvcc knows none of CUDA_TARGETS (${CUDA_TARGETS})")
endif()
list(TRANSFORM targets REPLACE sm_ "" OUTPUT_VARIABLE numbers)
list(JOIN numbers , numbers)
list(JOIN targets " " targets)
message(STATUS "gpuvet: building the NVIDIA worker with CUDA ${CUDAToolkit_VERSION} for ${targets}")

# All kernels are one module, since on a busy GPU each load waits for a time slice. CUDA's
# headers are then read only once for each target, too.
set(module ${CMAKE_CURRENT_BINARY_DIR}/kernels.hip)
set(includes ${kernel_sources} ${library_kernel_sources})
list(TRANSFORM includes REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" includes ${includes})
file(CONFIGURE OUTPUT ${module} CONTENT "${includes}" @ONLY)
# The host's stubs only give the kernels their addresses, so they need nothing of the C++ runtime.
gpuvet_compile_kernels(nvidia nvidia_objects SOURCES ${module}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -x cu --fmad=false --threads 0 -Xfatbin -compress=false
        -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics -Wno-deprecated-gpu-targets
        ${flags})
gpuvet_add_platform(nvidia ${root}/platforms/nvidia/runtime.c ${root}/platforms/errors.c
    ${root}/platforms/visibility.c ${nvidia_objects})
target_compile_definitions(gpuvet_probes_nvidia PRIVATE GPUVET_LIBRARY
    GPUVET_NVIDIA_TARGETS=${numbers})
target_link_libraries(gpuvet_probes_nvidia PUBLIC CUDA::cudart_static)

if(BUILD_TESTING)
    add_library(mock_cuda MODULE ${root}/tests/mocks/cuda.c)
    target_include_directories(mock_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock_cuda)
endif()
