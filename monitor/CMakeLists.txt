pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

# The words that settings and clients share with the monitor.
add_library(gpuvet_verdict STATIC verdict.c findings/kinds.c)
target_link_libraries(gpuvet_verdict PUBLIC gpuvet_common)
gpuvet_warnings(gpuvet_verdict)

add_library(gpuvet_monitor STATIC
    clock.c folder.c decide.c evaluate.c node.c oneshot.c phrase.c status.c supervisor.c this_node.c
    change_log.c changes.c
    advice.c ranking.c round_json.c findings/recent_job.c findings/recovery.c
    findings/health_record.c findings/findings.c findings/speed.c findings/strikes.c
    job_reports.c findings/job_checks.c
    findings/counters.c findings/events.c findings/retest.c findings/sensors.c
    inventory/absence.c inventory/inventory.c inventory/pairing.c
    schedule/state.c schedule/commands.c schedule/conclusion.c schedule/holds.c
    schedule/records.c schedule/skip_reasons.c schedule/schedule.c schedule/totals.c
    store/files.c store/format.c store/load.c store/migration.c store/records.c
    store/stored_status.c
    workers/blame.c workers/inspection.c workers/probing.c workers/process.c
    workers/proc_files.c workers/process_end.c workers/program_path.c workers/spawn.c
)
target_link_libraries(gpuvet_monitor PUBLIC gpuvet_settings gpuvet_common PkgConfig::SYSTEMD)
target_compile_definitions(gpuvet_monitor PRIVATE GPUVET_WORKER_DIR="${GPUVET_WORKER_DIR}")
gpuvet_warnings(gpuvet_monitor)
