# One source, built for each platform whose toolchain is here.

option(GPUVET_AMD "Build the AMD worker if ROCm is here" ON)
option(GPUVET_NVIDIA "Build the NVIDIA worker if CUDA is here" ON)

set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE probe_sources CONFIGURE_DEPENDS ${root}/probes/*.c)
file(GLOB burn_sources CONFIGURE_DEPENDS burn/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS ${root}/kernels/*.hip)
file(GLOB library_kernel_sources CONFIGURE_DEPENDS ${root}/kernels/library/*.hip)
file(GLOB numbers CONFIGURE_DEPENDS ${root}/probes/numbers.c ${root}/probes/classes/*.c)
list(REMOVE_ITEM probe_sources ${numbers})
add_library(gpuvet_numbers STATIC ${numbers})
target_link_libraries(gpuvet_numbers PUBLIC m)
gpuvet_warnings(gpuvet_numbers)
# These change the rounding mode, so the compiler must not assume round-to-nearest.
set_source_files_properties(${numbers} ${root}/probes/instructions/table.c PROPERTIES
    COMPILE_OPTIONS -frounding-math)

# Makes the library gpuvet_probes_<platform> from the probes, their harness and any further
# sources, and the worker that uses it.
function(gpuvet_add_platform platform)
    set(probes gpuvet_probes_${platform})
    add_library(${probes} STATIC ${probe_sources} ${ARGN})
    target_compile_definitions(${probes} PUBLIC GPUVET_PLATFORM=${platform})
    target_link_libraries(${probes} PUBLIC gpuvet_common gpuvet_numbers Threads::Threads)
    set_target_properties(${probes} PROPERTIES LINKER_LANGUAGE CXX)
    gpuvet_warnings(${probes})

    set(worker gpuvet-worker-${platform})
    add_executable(${worker} gpu.c main.c round.c ${burn_sources})
    target_link_libraries(${worker} PRIVATE ${probes})
    set_target_properties(${worker} PROPERTIES LINKER_LANGUAGE CXX)
    gpuvet_warnings(${worker})
    gpuvet_install_worker(${worker})
endfunction()

# Compiles each of SOURCES with a vendor's COMMAND, and lists the objects in `objects`. CMake's own
# HIP language does not work with Debian's ROCm, and one rule serves both vendors.
function(gpuvet_compile_kernels platform objects)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;COMMAND")
    foreach(source ${arg_SOURCES})
        file(RELATIVE_PATH name ${root} ${source})
        string(REPLACE ../ "" name ${name}) # of a source that the build has made
        set(object ${CMAKE_CURRENT_BINARY_DIR}/${platform}/${name}.o)
        cmake_path(GET object PARENT_PATH folder)
        file(MAKE_DIRECTORY ${folder})
        add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
            COMMAND ${arg_COMMAND} -std=c++17 -O3 -DGPUVET_PLATFORM=${platform} -I${root} -MD -MF ${object}.d
                -c ${source} -o ${object}
            COMMENT "Building ${name} for ${platform}" VERBATIM)
        list(APPEND ${objects} ${object})
    endforeach()
    set(${objects} ${${objects}} PARENT_SCOPE)
    set(${platform}_compiler ${arg_COMMAND} PARENT_SCOPE)
endfunction()

include(${root}/cmake/sim.cmake)
if(GPUVET_AMD)
    include(${root}/cmake/amd.cmake)
endif()
if(GPUVET_NVIDIA)
    include(${root}/cmake/nvidia.cmake)
endif()

# What tools/bench measures each real worker against, built as that worker's kernels are.
foreach(platform amd nvidia)
    if(BUILD_TESTING AND TARGET gpuvet-worker-${platform})
        set(peer gpuvet-peer-${platform})
        gpuvet_compile_kernels(${platform} ${peer}_objects SOURCES ${root}/tests/bench/peer.hip
            COMMAND ${${platform}_compiler})
        add_executable(${peer} ${${peer}_objects})
        get_target_property(libraries gpuvet_probes_${platform} LINK_LIBRARIES)
        list(TRANSFORM libraries REPLACE "^gpuvet_hip$" "${HIP_RUNTIME}") # as other programs do
        target_link_libraries(${peer} PRIVATE -Wl,--as-needed ${libraries})
        set_target_properties(${peer} PROPERTIES LINKER_LANGUAGE CXX
            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
    endif()
endforeach()

if(BUILD_TESTING AND TARGET gpuvet-worker-nvidia AND TARGET CUDA::cublasLt
        AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.0)
    add_executable(gpuvet-blas-nvidia ${root}/tests/bench/blas.cpp)
    target_link_libraries(gpuvet-blas-nvidia PRIVATE CUDA::cublasLt CUDA::cudart_static)
    set_target_properties(gpuvet-blas-nvidia PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
