#include "platforms/nvidia/nvml_library.h"

#include <dlfcn.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

static void *find_function(void *library, const char *name, const char **lacking) {
    void *function = dlsym(library, name);
    if (!function)
        *lacking = name;
    return function;
}

static bool load(struct nvml *nvml, struct nvml_excuse *excuse) {
    excuse->access = ACCESS_UNSUPPORTED;
    void *library = dlopen(NVML_LIBRARY, RTLD_LAZY);
    if (!library) {
        TEXT_FORMAT(excuse->message, "NVML does not load (%s); install the driver's libraries",
                    dlerror());
        return false;
    }
    const char *lacking = NULL;
#define X(name) nvml->name = find_function(library, "nvml" #name, &lacking);
    NVML_FUNCTIONS(X)
#undef X
    if (lacking)
        TEXT_FORMAT(excuse->message, NVML_LIBRARY " lacks %s; install driver 510 or later",
                    lacking);
    return !lacking;
}

void nvml_explain(const struct nvml *nvml, nvmlReturn_t error, struct nvml_excuse *excuse) {
    const char *advice = "see the kernel's log";
    switch (error) {
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        excuse->access = ACCESS_UNSUPPORTED;
        advice = "the driver was upgraded underneath, so reload its modules or reboot";
        break;
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_OPERATING_SYSTEM:
        excuse->access = ACCESS_PERMISSION_DENIED;
        advice = "let gpuvet's user open /dev/nvidia*";
        break;
    case NVML_ERROR_MEMORY:
    case NVML_ERROR_IN_USE:
        excuse->access = ACCESS_BUSY;
        break;
    default:
        excuse->access = ACCESS_MISSING;
    }
    TEXT_FORMAT(excuse->message, "NVML: %s; %s", nvml->ErrorString(error), advice);
}

bool nvml_start(struct nvml *nvml, struct nvml_excuse *excuse) {
    if (!load(nvml, excuse))
        return false;
    const nvmlReturn_t error = nvml->Init_v2();
    if (error)
        nvml_explain(nvml, error, excuse);
    return !error;
}
