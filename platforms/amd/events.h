// What amdgpu writes to the kernel's log.
#pragma once

#include "platforms/host/kernel_log.h"

kernel_line_parser amdgpu_parse;

// Settles the events whose meaning depends on the card's readings or on the rest of its XGMI hive.
// A reset or a fatal error affects every card of a hive, but only one of them logs it.
void amd_interpret_events(struct platform_inspection *inspection);
