add_library(gpuvet_common STATIC
    burn.c file.c gpu.c job_report.c json.c log.c names.c protocol.c record.c round.c
    telemetry.c text.c)
target_link_libraries(gpuvet_common PUBLIC PkgConfig::JANSSON m)
gpuvet_warnings(gpuvet_common)
