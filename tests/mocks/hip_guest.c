// A shared library that holds the kernels and HIP's binding, for a test to load as a job would.
#include <hip/hip_runtime_api.h>

#include "platforms/amd/binding.h"

const void *echo_kernel(void);

// Binds to the HIP that is mapped. Gives HIP's answer when asked about one of the kernels.
int guest_start(char message[MESSAGE_SIZE]) {
    struct hipFuncAttributes attributes;
    hip_bind(HIP_MAPPED, message);
    return (int)hipFuncGetAttributes(&attributes, echo_kernel());
}
