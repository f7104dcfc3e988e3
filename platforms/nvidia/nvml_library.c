#include "platforms/nvidia/nvml_library.h"

#include <dlfcn.h>
#include <math.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

static void *find_function(void *library, const char *name, const char **lacking) {
    void *function = dlsym(library, name);
    if (!function)
        *lacking = name;
    return function;
}

static bool load(struct nvml *nvml, struct nvml_problem *problem) {
    problem->access = ACCESS_UNSUPPORTED;
    void *library = dlopen(NVML_LIBRARY, RTLD_LAZY);
    if (!library) {
        TEXT_FORMAT(problem->message, "NVML does not load (%s); install the driver's libraries",
                    dlerror());
        return false;
    }
    const char *lacking = NULL;
#define X(name) nvml->name = find_function(library, "nvml" #name, &lacking);
    NVML_FUNCTIONS(X)
#undef X
#define X(name, ...) nvml->name = dlsym(library, "nvml" #name);
    NVML_OPTIONAL_FUNCTIONS(X)
    NVML_NEWER_FUNCTIONS(X)
#undef X
    if (lacking)
        TEXT_FORMAT(problem->message, NVML_LIBRARY " lacks %s; install driver 510 or later",
                    lacking);
    return !lacking;
}

#define SEE_LOG "see the kernel's log"
#define CHECK_INSTALL "check the driver's installation"
#define CHECK_FILES "let gpuvet's user open /dev/nvidia*"

// Every error of nvml.h in CUDA 13.2. An error makes a GPU missing only if it is the GPU's own.
// clang-format off
static const struct {
    int first, last;
    enum gpu_access access;
    const char *advice;
} errors[] = {
    {1, 3, ACCESS_UNSUPPORTED, CHECK_INSTALL},      // a call that it does not accept
    {4, 4, ACCESS_PERMISSION_DENIED, CHECK_FILES},
    {5, 5, ACCESS_UNSUPPORTED, CHECK_INSTALL},
    {6, 6, ACCESS_MISSING, SEE_LOG},                // not found
    {7, 7, ACCESS_UNSUPPORTED, CHECK_INSTALL},
    {8, 8, ACCESS_MISSING, "check its power cables"},
    {9, 11, ACCESS_MISSING, SEE_LOG},               // no driver; a timeout; its interrupts
    {12, 13, ACCESS_UNSUPPORTED, CHECK_INSTALL},    // a library or a function is lacking
    {14, 15, ACCESS_MISSING, SEE_LOG},              // its InfoROM is corrupt; it is lost
    {16, 16, ACCESS_MISSING, "reset it"},
    {17, 17, ACCESS_PERMISSION_DENIED, CHECK_FILES},
    {18, 18, ACCESS_UNSUPPORTED,
     "the driver was upgraded underneath, so reload its modules or reboot"},
    {19, 20, ACCESS_BUSY, SEE_LOG},                 // in use; no memory
    {21, 22, ACCESS_UNSUPPORTED, CHECK_INSTALL},
    {23, 23, ACCESS_BUSY, SEE_LOG},                 // no other resources
    {24, 26, ACCESS_UNSUPPORTED, CHECK_INSTALL},
    {27, 27, ACCESS_UNSUPPORTED, "check that NVIDIA's services have started"},
    {28, 28, ACCESS_MISSING, SEE_LOG},              // no GPU was found
    {29, 30, ACCESS_UNSUPPORTED, CHECK_INSTALL},
    {999, 999, ACCESS_MISSING, SEE_LOG},            // what a GPU that is off the bus gives
};
// clang-format on

void nvml_explain(const struct nvml *nvml, nvmlReturn_t error, struct nvml_problem *problem) {
    const char *advice = "gpuvet does not know this error";
    problem->access = ACCESS_UNSUPPORTED;
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        if ((int)error >= errors[i].first && (int)error <= errors[i].last) {
            problem->access = errors[i].access;
            advice = errors[i].advice;
        }
    TEXT_FORMAT(problem->message, "NVML: %s; %s", nvml->ErrorString(error), advice);
}

bool nvml_start(struct nvml *nvml, struct nvml_problem *problem) {
    if (!load(nvml, problem))
        return false;
    const nvmlReturn_t error = nvml->Init_v2();
    if (error)
        nvml_explain(nvml, error, problem);
    return !error;
}

nvmlReturn_t nvml_note_status(struct nvml_gpu *gpu, nvmlReturn_t answer) {
    gpu->lost |= answer == NVML_ERROR_GPU_IS_LOST;
    gpu->needs_reset |= answer == NVML_ERROR_RESET_REQUIRED;
    gpu->inforom_corrupt |= answer == NVML_ERROR_CORRUPTED_INFOROM;
    return answer;
}

void nvml_read_fields(struct nvml_gpu *gpu, nvmlFieldValue_t *fields, int count) {
    const nvmlReturn_t error = NVML_ASK(gpu, DeviceGetFieldValues, count, fields);
    for (int i = 0; i < count; i++)
        fields[i].nvmlReturn = error ?: nvml_note_status(gpu, fields[i].nvmlReturn);
}

double nvml_field_number(const nvmlFieldValue_t *field) {
    enum { SIGNED_INT = 5 };
    if (field->nvmlReturn)
        return NAN;
    switch ((int)field->valueType) {
    case NVML_VALUE_TYPE_DOUBLE:
        return field->value.dVal;
    case NVML_VALUE_TYPE_UNSIGNED_INT:
        return field->value.uiVal;
    case SIGNED_INT:
        return (int)field->value.uiVal;
    default: // the value was zeroed, so narrower types read right too
        return (double)field->value.ullVal;
    }
}

double nvml_read_field(struct nvml_gpu *gpu, enum nvml_field field, unsigned link) {
    nvmlFieldValue_t found = {.fieldId = field, .scopeId = link};
    nvml_read_fields(gpu, &found, 1);
    return nvml_field_number(&found);
}
