#include "platforms/host/parallel.h"

#include <pthread.h>
#include <time.h>

struct inspection_job {
    gpu_inspector *inspect;
    const void *context;
    int position;
    pthread_t thread;
    struct gpu_inspection gpu; // a copy, since a thread that timed out may still write to it
};

static void *job_run(void *argument) {
    struct inspection_job *job = argument;
    job->inspect(job->context, job->position, &job->gpu);
    return NULL;
}

// Starts a thread on a copy of `plan`. Returns NULL if none can be created.
static struct inspection_job *job_start(const struct inspection_job *plan) {
    CLEANUP(freep) struct inspection_job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    *job = *plan;
    return pthread_create(&job->thread, NULL, job_run, job) ? NULL : TAKE(job);
}

static struct timespec deadline_after(int milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t nanoseconds = now.tv_nsec + milliseconds * INT64_C(1000000);
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

void inspect_in_parallel(struct platform_inspection *inspection, gpu_inspector *inspect,
                         const void *context, int timeout_ms) {
    const struct timespec deadline = deadline_after(timeout_ms);
    const int count = inspection->gpu_count;
    struct inspection_job *running[MAX_GPUS];
    for (int i = 0; i < count; i++)
        running[i] = job_start(&(struct inspection_job){
            .inspect = inspect, .context = context, .position = i, .gpu = inspection->gpus[i]});

    for (int i = 0; i < count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (!running[i]) {
            inspect(context, i, gpu);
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
