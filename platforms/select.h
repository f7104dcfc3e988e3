// Selects the platform that a worker is compiled for. The build names its folder, as in
// -DGPUVET_PLATFORM=amd, and PLATFORM_HEADER(chip.h) is then "platforms/amd/chip.h".
#pragma once

#ifndef GPUVET_PLATFORM
#error "define GPUVET_PLATFORM as the name of a folder in platforms/"
#endif

#define PLATFORM_QUOTE(path) #path
#define PLATFORM_EXPAND_AND_QUOTE(path) PLATFORM_QUOTE(path)
// clang-format off
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define PLATFORM_HEADER(name) PLATFORM_EXPAND_AND_QUOTE(platforms/GPUVET_PLATFORM/name)
// clang-format on
