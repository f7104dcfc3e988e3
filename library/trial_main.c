// gpuvet-trial VERSION RUNTIME_FILE MODULE DEVICE PROBES: the child process of library/trial.h.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <unistd.h>

#include "library/backend.h"

int main(int argc, char **argv) {
    if (argc != 6 || strcmp(argv[1], GPUVET_VERSION) != 0) {
        fputs("this program is started by libgpuvet " GPUVET_VERSION "\n", stderr);
        return EX_USAGE;
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // or a crash would litter the job's folder
    if (*argv[2] && !dlopen(argv[2], RTLD_LAZY))
        return EX_UNAVAILABLE;
    void *module = dlopen(argv[3], RTLD_NOW);
    const struct backend *backend = module ? dlsym(module, "gpuvet_backend") : NULL;
    if (!backend)
        return EX_UNAVAILABLE;
    backend->run_trial((int)strtol(argv[4], NULL, 10), strtoll(argv[5], NULL, 10));
    _exit(EXIT_SUCCESS); // a runtime's own exit code can hang
}
