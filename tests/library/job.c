// Usage: job DEVICE...   Checks each GPU on a thread of its own, and prints a line of JSON for
// each. It exits with 1 if the library changed the state of a thread.
#include <fenv.h>
#include <gpuvet.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 64 };

static const char *const states[] = {"skipped", "partial", "pass", "wrong_result", "device_error"};

static void print(int device, const struct gpuvet_result *result) {
    const struct gpuvet_evidence none = {.probe = "", .unit = -1, .lane = -1};
    const struct gpuvet_evidence *evidence = result->evidence ? result->evidence : &none;
    printf("{\"device\": %d, \"state\": \"%s\", \"gpu\": \"%s\", \"probe\": \"%s\", \"unit\": %d, "
           "\"lane\": %d, \"repeated\": %d}\n",
           device, states[result->state], result->gpu, evidence->probe, evidence->unit,
           evidence->lane, evidence->repeated);
}

static void *check(void *argument) {
    const int device = (int)strtol(argument, NULL, 10);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    struct gpuvet *gpu = gpuvet_open(device, 0, NULL);
    print(device, gpuvet_check(gpu, NULL, NULL, 0, 0, 0));
    gpuvet_close(gpu);

    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (fegetround() != FE_UPWARD || fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT) ||
        sigismember(&blocked, SIGINT))
        exit(1);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    for (int i = 1; i < argc && i < MOST_THREADS; i++)
        pthread_create(&threads[i], NULL, check, argv[i]);
    for (int i = 1; i < argc && i < MOST_THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
