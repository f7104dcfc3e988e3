pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_library(gpuvet_monitor STATIC
    alarms.c clearance.c clock.c commands.c conclusion.c folder.c health.c inventory.c ledger.c
    node.c oneshot.c pace.c process.c process_birth.c process_end.c round.c schedule.c status.c
    stored_status.c strikes.c supervisor.c survey.c this_node.c verdict.c verdict_files.c
    worker_path.c
)
target_link_libraries(gpuvet_monitor PUBLIC gpuvet_settings gpuvet_common PkgConfig::SYSTEMD)
target_compile_definitions(gpuvet_monitor PRIVATE GPUVET_WORKER_DIR="${GPUVET_WORKER_DIR}")
gpuvet_warnings(gpuvet_monitor)
