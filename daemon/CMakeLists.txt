add_library(gpuvet_daemon STATIC control.c daemon.c disk_thread.c history_thread.c
    hook.c job_socket.c job_tally.c recorder.c state_folder.c store.c)
target_link_libraries(gpuvet_daemon PUBLIC gpuvet_history gpuvet_http gpuvet_monitor
    Threads::Threads)
gpuvet_warnings(gpuvet_daemon)

add_executable(gpuvetd main.c)
target_link_libraries(gpuvetd PRIVATE gpuvet_daemon)
gpuvet_warnings(gpuvetd)
