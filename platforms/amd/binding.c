#include "platforms/amd/binding.h"

#include <assert.h>
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <stdatomic.h>

#include "platforms/amd/registration.h"
#include "platforms/amd/search.h"

// These pass between a build with one version and the runtime of another, so each version's header
// must agree on them.
static_assert(hipDeviceAttributeCooperativeLaunch == 10 && hipDeviceAttributeIntegrated == 16 &&
                  hipDeviceAttributeMaxBlockDimX == 26 && hipDeviceAttributeMaxBlockDimY == 27 &&
                  hipDeviceAttributeMaxBlockDimZ == 28 &&
                  hipDeviceAttributeMaxThreadsPerBlock == 56 &&
                  hipDeviceAttributeMultiprocessorCount == 63 &&
                  hipDeviceAttributeMaxSharedMemoryPerBlock == 74 &&
                  hipDeviceAttributeWarpSize == 87 && sizeof(struct hipFuncAttributes) == 56,
              "this HIP's interface differs from that of HIP 5.2 to 7");

#define HIP_FUNCTION(...) FUNCTION(hipError_t, hipErrorNotInitialized, __VA_ARGS__)
#define HSA_FUNCTION(...) FUNCTION(hsa_status_t, HSA_STATUS_ERROR_NOT_INITIALIZED, __VA_ARGS__)
#define TEXT_FUNCTION(...) FUNCTION(const char *, "HIP is not loaded", __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
static struct functions {
#define FUNCTION(Result, unbound, name, parameters, arguments) Result(*name) parameters;
#include "platforms/amd/binding.def"
#undef FUNCTION
    struct hip_registrar registrar;
} runtime;

static atomic_bool bound;

// Hidden, so that a job's own calls never come here. HIP's header declares them visible, which an
// attribute cannot undo.
#define FUNCTION(Result, unbound, name, parameters, arguments)                                     \
    Result name parameters {                                                                       \
        return bound ? runtime.name arguments : (unbound);                                         \
    }                                                                                              \
    __asm__(".hidden " #name);
#include "platforms/amd/binding.def"
#undef FUNCTION
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

// A preloaded library, such as a profiler, comes first, as it would if HIP were linked.
static void *find_function(void *library, const char *name, const char **missing) {
    void *function = dlsym(RTLD_DEFAULT, name) ?: dlsym(library, name);
    if (!function)
        *missing = name;
    return function;
}

// Returns the name of a function that `library` lacks, or NULL.
static const char *find_functions(void *library, struct functions *found) {
    const char *missing = NULL;
#define FUNCTION(Result, unbound, name, ...) found->name = find_function(library, #name, &missing);
#include "platforms/amd/binding.def"
#undef FUNCTION
    found->registrar = (struct hip_registrar){
        .module = find_function(library, "__hipRegisterFatBinary", &missing),
        .kernel = find_function(library, "__hipRegisterFunction", &missing),
        .variable = find_function(library, "__hipRegisterVar", &missing),
    };
    return missing;
}

// A file that is mapped may have any name, so only the runtime can say what it is.
static bool has_known_interface(char message[MESSAGE_SIZE]) {
    int version = 0;
    if (runtime.hipRuntimeGetVersion(&version) != hipSuccess)
        version = HIP_VERSION; // HIP 5 fails when it has no GPU, which the next call will report
    if (hip_major(version) >= OLDEST_HIP && hip_major(version) <= NEWEST_HIP)
        return true;
    text_format(message, MESSAGE_SIZE,
                "this process has loaded HIP %d.%d, and this build of gpuvet needs HIP %d to %d",
                hip_major(version), hip_minor(version), OLDEST_HIP, NEWEST_HIP);
    return false;
}

// A runtime is never closed, since it may have started threads.
static bool bind_now(enum hip_source source, char message[MESSAGE_SIZE]) {
    void *const mapped = hip_find_mapped();
    if (!mapped && source == HIP_MAPPED) {
        text_format(message, MESSAGE_SIZE, "this process has not loaded HIP");
        return false;
    }
    void *const library = mapped ?: hip_load_installed(message);
    if (!library)
        return false;
    const char *const missing = find_functions(library, &runtime);
    if (missing) {
        text_format(message, MESSAGE_SIZE, "HIP's library lacks %s", missing);
        return false;
    }
    return (!mapped || has_known_interface(message)) &&
           hip_register_kernels(&runtime.registrar, message);
}

bool hip_bind(enum hip_source source, char message[MESSAGE_SIZE]) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (bound)
        return true;
    pthread_mutex_lock(&lock);
    if (!bound)
        bound = bind_now(source, message);
    pthread_mutex_unlock(&lock);
    return bound;
}

int hip_version(void) {
    int version = 0;
    return hipRuntimeGetVersion(&version) == hipSuccess ? version : 0;
}
