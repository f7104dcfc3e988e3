// libgpuvet's entry points. They choose a platform, and hand each call to its module.

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"
#include "library/backend.h"

static const double DEFAULT_TIMEOUT = 10;

struct gpuvet {
    const struct backend *backend;
    struct checker *checker;
};

static const char *const real_platforms[] = {"nvidia", "amd"};

// A GPU's runtime does not work in the child of a process that has used it.
static _Atomic pid_t user;
static const char FORKED[] = "this process was forked from one that had opened a GPU";

static bool is_forked(void) {
    return user != 0 && user != getpid();
}

// Resolved as the library loads, since its path may be relative to a folder that the job then
// leaves.
static char folder[PATH_MAX];

__attribute__((constructor)) static void find_folder(void) {
    Dl_info self;
    if (dladdr(folder, &self) && realpath(self.dli_fname, folder))
        *strrchr(folder, '/') = '\0';
}

// NULL with an empty `why` if this build has no such module. A module is never unloaded.
static const struct backend *load_backend(const char *platform, char why[GPUVET_MESSAGE_SIZE]) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/gpuvet/check-%s.so", folder, platform);
    *why = '\0';
    if (access(path, F_OK) < 0)
        return NULL;
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct backend *backend = module ? dlsym(module, "gpuvet_backend") : NULL;
    if (backend && strcmp(backend->version, GPUVET_VERSION) == 0)
        return backend;
    snprintf(why, GPUVET_MESSAGE_SIZE, "%s",
             backend ? "gpuvet has been upgraded since this process started" : dlerror());
    return NULL;
}

static bool is_simulated(void) {
    const char *node = getenv("GPUVET_SIM_NODE");
    return node && *node;
}

// The platform that the process already uses, or NULL.
static const char *platform_in_use(int *device) {
    char why[GPUVET_MESSAGE_SIZE];
    *device = 0;
    if (is_simulated())
        return "sim";
    for (size_t i = 0; i < ARRAY_SIZE(real_platforms); i++) {
        const struct backend *backend = load_backend(real_platforms[i], why);
        const int current = backend ? backend->current_device() : -1;
        if (current >= 0) {
            *device = current;
            return real_platforms[i];
        }
    }
    return NULL;
}

const char *gpuvet_version(void) {
    return GPUVET_VERSION;
}

int gpuvet_current_device(void) {
    int device = 0;
    if (!is_forked())
        platform_in_use(&device);
    return device;
}

// Adds the reason for any failure to `message`.
static bool open_on(struct gpuvet *gpu, const char *platform, int device, unsigned flags,
                    char message[GPUVET_MESSAGE_SIZE]) {
    char why[GPUVET_MESSAGE_SIZE];
    gpu->backend = load_backend(platform, why);
    if (gpu->backend)
        gpu->checker = gpu->backend->open(device, flags & GPUVET_UNVALIDATED, why);
    if (gpu->checker)
        return true;
    if (!*why)
        snprintf(why, sizeof why, "this build of gpuvet has no code for %s GPUs", platform);
    const size_t used = strlen(message);
    snprintf(message + used, GPUVET_MESSAGE_SIZE - used, "%s%s", used ? "; " : "", why);
    return false;
}

static bool open_on_any(struct gpuvet *gpu, int device, unsigned flags,
                        char message[GPUVET_MESSAGE_SIZE]) {
    int current;
    const char *in_use = platform_in_use(&current);
    if (in_use)
        return open_on(gpu, in_use, device, flags, message);
    for (size_t i = 0; i < ARRAY_SIZE(real_platforms); i++)
        if (open_on(gpu, real_platforms[i], device, flags, message))
            return true;
    return false;
}

struct gpuvet *gpuvet_open(int device, unsigned flags, char *message) {
    char unwanted[GPUVET_MESSAGE_SIZE];
    message = message ?: unwanted;
    CLEANUP(freep) struct gpuvet *gpu = calloc(1, sizeof *gpu);
    const char *refusal = !gpu                          ? "the host is out of memory"
                          : device < 0                  ? "a device's number cannot be negative"
                          : flags & ~GPUVET_UNVALIDATED ? "gpuvet_open() has no such flag"
                          : is_forked()                 ? FORKED
                                                        : NULL;
    snprintf(message, GPUVET_MESSAGE_SIZE, "%s", refusal ?: "");
    if (refusal)
        return NULL;
    user = getpid();
    if (!open_on_any(gpu, device, flags, message))
        return NULL;
    *message = '\0';
    return TAKE(gpu);
}

const struct gpuvet_result *gpuvet_trial_result(struct gpuvet *gpu) {
    return gpu && !is_forked() ? gpu->backend->trial_result(gpu->checker) : NULL;
}

#define SKIPPED(why)                                                                               \
    {                                                                                              \
        .state = GPUVET_SKIPPED, .message = (why), .should_warn = true, .gpu = "", .uuid = "",     \
        .model = ""                                                                                \
    }

const struct gpuvet_result *gpuvet_check(struct gpuvet *gpu, void *stream, void *buffer,
                                         size_t bytes, double timeout, unsigned flags) {
    static const struct gpuvet_result not_open = SKIPPED("no GPU is open");
    static const struct gpuvet_result forked = SKIPPED(FORKED);
    static const struct gpuvet_result bad_flag = SKIPPED("gpuvet_check() has no such flag");
    if (!gpu)
        return &not_open;
    if (is_forked())
        return &forked;
    if (flags & ~GPUVET_PLANT)
        return &bad_flag;
    const struct check_arguments arguments = {.stream = stream,
                                              .buffer = buffer,
                                              .bytes = bytes,
                                              .timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT,
                                              .plant = flags & GPUVET_PLANT};
    return gpuvet_trial_result(gpu) ?: gpu->backend->check(gpu->checker, &arguments);
}

bool gpuvet_busy(struct gpuvet *gpu) {
    return gpu && !is_forked() && gpu->backend->busy(gpu->checker);
}

int gpuvet_swap_capture_mode(struct gpuvet *gpu, int mode) {
    return gpu && mode >= 0 && !is_forked() ? gpu->backend->swap_capture_mode(mode) : mode;
}

void gpuvet_flush(struct gpuvet *gpu) {
    if (gpu && !is_forked())
        gpu->backend->flush(gpu->checker);
}

void gpuvet_close(struct gpuvet *gpu) {
    if (gpu && !is_forked())
        gpu->backend->close(gpu->checker);
    free(gpu);
}
