// An AMD card's readings from sysfs, which its partitions share.
#pragma once

#include "platforms/host/inspection.h"

// Whether the card says that it is being reset. Only cards with RAS do.
bool amd_is_resetting(const char *folder);

bool amd_is_instinct(const char *arch);

void amd_read_telemetry(const char *sysfs, const struct gpu_identity *gpu,
                        struct readings *readings);

// Sets each card's expected link count, once all have been read.
void amd_expect_links(struct platform_inspection *inspection);

// How much of its memory is in use, or NAN.
double amd_memory_used(const char *folder);
