// A card's clients that KFD does not list: Vulkan, OpenGL and video, which use its DRM files alone.
#pragma once

#include "platforms/host/holders.h"

struct drm_clients {
    double bytes, ignored_bytes; // of its memory; the second for gpus.ignore_processes
    bool all_visible;            // no process was hidden, as other users' are without privileges
};

// Reads every open file of every process, so it is slow. Leaves out the processes in `counted`.
struct drm_clients drm_find_clients(const struct inspect_request *request, const char *card,
                                    const struct holders *counted);
