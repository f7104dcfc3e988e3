// A libcuda that fails to start, with the error that MOCK_RUNTIME_ERROR gives.
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

static CUresult fail(void) {
    const char *error = getenv("MOCK_RUNTIME_ERROR");
    return error ? (CUresult)strtol(error, NULL, 10) : CUDA_ERROR_UNKNOWN;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned flags) {
    (void)flags;
    return fail();
}

CUresult cuDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12000
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found) {
    (void)version;
    (void)flags;
    *function = strcmp(name, "cuDriverGetVersion") == 0 ? (void *)cuDriverGetVersion
                : strcmp(name, "cuGetProcAddress") == 0 ? (void *)cuGetProcAddress
                                                        : (void *)fail;
    if (found)
        *found = CU_GET_PROC_ADDRESS_SUCCESS;
    return CUDA_SUCCESS;
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
