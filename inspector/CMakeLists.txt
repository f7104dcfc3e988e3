pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

set(sources
    host/aer.c host/device_file.c host/parallel.c host/files.c host/holders.c host/inspection.c
    host/kernel_log.c host/links.c host/pci.c
    amd/drm_clients.c amd/events.c amd/gpu_metrics.c amd/identity.c amd/inspect.c amd/telemetry.c
    amd/topology.c amd/use.c
    nvidia/inspect.c nvidia/xid.c nvidia/xid_catalogue.c
    sim/inspect.c)

# Only the header is needed: the library is loaded at run time.
find_program(NVCC nvcc HINTS ENV CUDA_PATH ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
get_filename_component(cuda_bin "${NVCC}" DIRECTORY)
find_path(NVML_INCLUDE_DIR nvml.h
    HINTS ${cuda_bin}/.. PATHS ${PROJECT_BINARY_DIR}/nvml ${PROJECT_SOURCE_DIR}/build/nvml
    PATH_SUFFIXES include usr/include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
    DOC "The folder of NVIDIA's nvml.h")
if(NVML_INCLUDE_DIR)
    file(STRINGS ${NVML_INCLUDE_DIR}/nvml.h nvml_is_recent REGEX "nvmlDeviceGetMemoryInfo_v2")
endif()
if(nvml_is_recent)
    message(STATUS "NVIDIA discovery: ${NVML_INCLUDE_DIR}/nvml.h")
    list(APPEND sources nvidia/access.c nvidia/damage.c nvidia/links.c nvidia/nvml_gpus.c
        nvidia/nvml_library.c nvidia/telemetry.c)
else()
    message(STATUS "NVIDIA discovery: no nvml.h of CUDA 11.6 or later, so NVIDIA GPUs will be "
        "listed as unsupported. Install cuda-nvml-dev, or set NVML_INCLUDE_DIR.")
    list(APPEND sources nvidia/nvml_absent.c)
endif()

list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/platforms/)
add_library(gpuvet_inspector STATIC ${sources})
target_link_libraries(gpuvet_inspector
    PUBLIC gpuvet_common gpuvet_sim_node PkgConfig::SYSTEMD Threads::Threads ${CMAKE_DL_LIBS})
gpuvet_warnings(gpuvet_inspector)
if(nvml_is_recent)
    target_include_directories(gpuvet_inspector SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
endif()

add_executable(gpuvet-inspector main.c)
target_link_libraries(gpuvet-inspector PRIVATE gpuvet_inspector)
gpuvet_warnings(gpuvet-inspector)
gpuvet_install_worker(gpuvet-inspector)

if(BUILD_TESTING AND nvml_is_recent)
    add_library(mock_nvml MODULE ${PROJECT_SOURCE_DIR}/tests/mocks/nvml.c)
    target_include_directories(mock_nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
    target_link_libraries(mock_nvml PRIVATE PkgConfig::JANSSON)
    set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock_nvml)
endif()
