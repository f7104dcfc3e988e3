pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(gpuvet_history STATIC history.c history_file.c history_tables.c)
target_link_libraries(gpuvet_history PUBLIC gpuvet_http PkgConfig::SQLITE Threads::Threads)
gpuvet_warnings(gpuvet_history)
