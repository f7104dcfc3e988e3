// Reads an order of GPUs that the site has written down: a device file or an id on each line.
#pragma once

#include "cluster/slurm/gres.h"

int written_order_read(const char *path, struct gpu_order *order, char error[SETTINGS_ERROR_SIZE]);
