pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)

add_library(gpuvet-transport MODULE transport.c transport_batch.c)
target_link_libraries(gpuvet-transport PRIVATE PkgConfig::CURL)
set_target_properties(gpuvet-transport PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUVET_WORKER_DIR})
install(TARGETS gpuvet-transport LIBRARY DESTINATION ${GPUVET_WORKER_DIR})
gpuvet_warnings(gpuvet-transport)

add_library(gpuvet_cli STATIC
    client.c document.c help.c summary.c local.c options.c terminal.c
    history_view.c history_source.c report_view.c verdict_view.c view.c
    burn_live.c burn_view.c recording.c commands/burn.c
    commands/check.c commands/clear.c commands/doctor.c commands/fail.c commands/history.c commands/hold.c
    commands/list.c commands/pause.c commands/release.c commands/report.c commands/resume.c
    commands/run.c commands/selftest.c commands/slurm.c commands/status.c
    saved_status.c commands/fleet.c commands/kubernetes.c
    fleet/brief.c fleet/outliers.c fleet/sources.c fleet/suspects.c fleet/view.c
)
target_link_libraries(gpuvet_cli PUBLIC gpuvet_slurm gpuvet_burn gpuvet_history gpuvet_monitor gpuvet_settings ${CMAKE_DL_LIBS})
gpuvet_warnings(gpuvet_cli)

add_executable(gpuvet main.c)
target_link_libraries(gpuvet PRIVATE gpuvet_cli)
add_dependencies(gpuvet gpuvet-kubernetes gpuvet-transport)
gpuvet_warnings(gpuvet)
