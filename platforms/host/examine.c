#include "platforms/host/examine.h"

#include <pthread.h>
#include <time.h>

struct examination {
    gpu_examiner *examine;
    const void *context;
    int position;
    pthread_t thread;
    struct gpu_inspection gpu; // a copy, which a late thread may go on writing to
};

static void *run(void *argument) {
    struct examination *examination = argument;
    examination->examine(examination->context, examination->position, &examination->gpu);
    return NULL;
}

// NULL where the system has no thread to spare.
static struct examination *start(const struct examination *plan) {
    CLEANUP(freep) struct examination *examination = malloc(sizeof *examination);
    if (!examination)
        return NULL;
    *examination = *plan;
    return pthread_create(&examination->thread, NULL, run, examination) ? NULL : TAKE(examination);
}

static struct timespec deadline_after(int milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t nanoseconds = now.tv_nsec + milliseconds * INT64_C(1000000);
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

void examine_gpus(struct inspection *inspection, gpu_examiner *examine, const void *context,
                  int timeout_ms) {
    const struct timespec deadline = deadline_after(timeout_ms);
    const int count = inspection->gpu_count;
    struct examination *running[MAX_GPUS];
    for (int i = 0; i < count; i++)
        running[i] = start(&(struct examination){
            .examine = examine, .context = context, .position = i, .gpu = inspection->gpus[i]});

    for (int i = 0; i < count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (!running[i]) {
            examine(context, i, gpu);
        } else if (pthread_clockjoin_np(running[i]->thread, NULL, CLOCK_MONOTONIC, &deadline)) {
            pthread_detach(running[i]->thread);
            gpu_restrict(gpu, ACCESS_MISSING,
                         "the driver did not answer for it within %g s; see the kernel's log",
                         timeout_ms / 1000.0);
        } else {
            *gpu = running[i]->gpu;
            free(running[i]);
        }
    }
}
