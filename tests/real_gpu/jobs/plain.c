// A C program with its own CUDA runtime, stream and buffer. It exits with the line that failed.
#include <cuda_runtime_api.h>
#include <gpuvet.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("line %d: %s\n", __LINE__, result ? result->message : why);                     \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

enum { GUARD = 4099, PATTERN = 0x5a, TIMEOUT = 600 };

int main(void) {
    char why[GPUVET_MESSAGE_SIZE] = "";
    const struct gpuvet_result *result = NULL;
    const size_t bytes = GPUVET_BUFFER_BYTES, all = bytes + 2 * (size_t)GUARD;
    cudaStream_t stream;
    cudaGraph_t graph;
    char *memory;
    REQUIRE(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    REQUIRE(!cudaMalloc((void **)&memory, all) && !cudaMemsetAsync(memory, PATTERN, all, stream));
    struct gpuvet *gpu = gpuvet_open(gpuvet_current_device(), 0, why);
    REQUIRE(gpu);

    result = gpuvet_check(gpu, stream, memory + GUARD, bytes, TIMEOUT, 0);
    REQUIRE(result->state == GPUVET_PASS && result->units_covered == result->units);
    result = gpuvet_check(gpu, stream, memory + GUARD, bytes, TIMEOUT, GPUVET_PLANT);
    REQUIRE(result->state == GPUVET_WRONG_RESULT && result->evidence->planted);
    REQUIRE(result->evidence->unit == result->evidence->planted_unit);

    REQUIRE(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    result = gpuvet_check(gpu, stream, memory + GUARD, bytes, TIMEOUT, 0);
    REQUIRE(result->state == GPUVET_SKIPPED && !cudaStreamEndCapture(stream, &graph));
    REQUIRE(!cudaGraphDestroy(graph));

    char guards[2][GUARD];
    REQUIRE(!cudaMemcpy(guards[0], memory, GUARD, cudaMemcpyDeviceToHost));
    REQUIRE(!cudaMemcpy(guards[1], memory + GUARD + bytes, GUARD, cudaMemcpyDeviceToHost));
    for (int i = 0; i < GUARD; i++)
        REQUIRE(guards[0][i] == PATTERN && guards[1][i] == PATTERN);
    result = NULL;
    gpuvet_close(gpu);
    REQUIRE(!cudaFree(memory) && !cudaStreamDestroy(stream) && !cudaGetLastError());
    return 0;
}
