// What amdgpu writes to the kernel's log.
#pragma once

#include "platforms/host/kernel_log.h"

kernel_line_parser amdgpu_parse;

// A reset affects every card of an XGMI hive, but only the card that caused it logs it. This adds
// an event to the others.
void amd_share_resets(struct platform_inspection *inspection);
