add_library(gpuvet_monitor STATIC
    worker_path.c
)
target_link_libraries(gpuvet_monitor PUBLIC gpuvet_common)
gpuvet_warnings(gpuvet_monitor)
target_compile_definitions(gpuvet_monitor PRIVATE GPUVET_WORKER_DIR="${GPUVET_WORKER_DIR}")

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
target_link_libraries(gpuvet_monitor PUBLIC PkgConfig::SYSTEMD)
