// The functions that rocm.c does not define: each says that memory has run out.
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>

// NOLINTBEGIN
#define FAILING(Result, result, name, parameters, arguments)                                       \
    __attribute__((weak)) Result name parameters {                                                 \
        return result;                                                                             \
    }
#define HIP_FUNCTION(...) FAILING(hipError_t, hipErrorOutOfMemory, __VA_ARGS__)
#define HSA_FUNCTION(...) FAILING(hsa_status_t, HSA_STATUS_ERROR_OUT_OF_RESOURCES, __VA_ARGS__)
#define TEXT_FUNCTION(...) FAILING(const char *, "an error of the stand-in", __VA_ARGS__)
#include "platforms/amd/binding.def"
// NOLINTEND
