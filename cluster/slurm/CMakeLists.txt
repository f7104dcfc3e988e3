add_library(gpuvet_slurm STATIC
    conf_file.c device_name.c gres.c hostlist.c installation.c order.c written_order.c)
target_link_libraries(gpuvet_slurm PUBLIC gpuvet_settings)
gpuvet_warnings(gpuvet_slurm)
