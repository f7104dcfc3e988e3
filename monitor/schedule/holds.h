// The owners, such as jobs, that have asked us to keep off a GPU.
#pragma once

#include "common/gpu.h"

enum { MAX_HOLDS = 64 };

struct hold {
    char owner[GPU_NAME_SIZE];
    int64_t since; // on the wall clock
};

struct holds {
    struct hold list[MAX_HOLDS];
    int32_t count;
};

bool holds_have(const struct holds *holds, const char *owner);

// These two skip an owner that is listed already, or for which there is no room. The first returns
// whether the owner is listed now.
bool holds_add(struct holds *holds, const char *owner, int64_t since);
void holds_add_all(struct holds *holds, const struct holds *more);

void holds_remove(struct holds *holds, const char *owner);
