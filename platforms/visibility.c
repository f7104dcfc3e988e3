#include "platforms/visibility.h"

#include "common/macros.h"

void visibility_restrict(const char *variable, const char *selector) {
    static const char *const inherited[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                            "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
    for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
        unsetenv(inherited[i]);
    setenv(variable, selector, 1);
}
