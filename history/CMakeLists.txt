pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.32)

add_library(gpuvet_history STATIC
    answer.c calendar.c cards.c clock.c entry.c file.c job.c query.c schema.c sql.c timeline.c
    job_checks.c window.c write.c
)
target_link_libraries(gpuvet_history PUBLIC gpuvet_monitor PkgConfig::SQLITE)
gpuvet_warnings(gpuvet_history)
