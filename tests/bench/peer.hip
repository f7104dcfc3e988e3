// What gpuvet is measured against, and the job that it must not hurt. It uses the first visible
// GPU.
//
//   floor              makes a context, launches once and exits
//   baseline THREADS   allocates, launches, copies and checks for each shuffle case, on THREADS
//                      threads a unit; prints the seconds that a case takes
//   copy BYTES         prints a device-to-device copy's bytes a second, read and written
//   job                saturates the GPU until its input ends; answers each line with the kernels
//                      run and the seconds passed, and first takes all free memory if it is "hog"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <poll.h>
#include <string>
#include <unistd.h>
#include <vector>

#include "platforms/device.hpp"
#include PLATFORM_HEADER(runtime.h)

__global__ void shuffle_once(unsigned *out, int mask) {
    const unsigned rank = blockIdx.x * blockDim.x + threadIdx.x;
    out[rank] = __shfl_xor(rank, mask);
}

__global__ void work(float *out) {
    float value = static_cast<float>(threadIdx.x);
    for (int i = 0; i < 50000; i++)
        value = __fmaf_rn(value, 0.999F, 1);
    *out = value;
}

namespace {

constexpr unsigned BLOCK = 256;

void check(hipError_t error) {
    if (error == hipSuccess)
        return;
    std::fprintf(stderr, "peer: %s\n", hipGetErrorString(error));
    std::exit(EXIT_FAILURE);
}

double now() {
    const auto since = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(since).count();
}

template <typename T>
T *allocate(size_t count) {
    void *memory = nullptr;
    check(hipMalloc(&memory, count * sizeof(T)));
    return static_cast<T *>(memory);
}

unsigned units() {
    int count = 0;
    check(hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, 0));
    return static_cast<unsigned>(count);
}

void check_one_case(unsigned blocks, int mask) {
    std::vector<unsigned> results(blocks * BLOCK);
    unsigned *out = allocate<unsigned>(results.size());
    shuffle_once<<<blocks, BLOCK>>>(out, mask);
    check(hipMemcpy(results.data(), out, results.size() * sizeof *out, hipMemcpyDeviceToHost));
    for (unsigned rank = 0; rank < results.size(); rank++)
        if (results[rank] != (rank ^ static_cast<unsigned>(mask)))
            std::exit(EXIT_FAILURE);
    check(hipFree(out));
}

void baseline(unsigned threads) {
    constexpr int CASES = 200;
    const unsigned blocks = units() * threads / BLOCK;
    check_one_case(blocks, 0);
    const double start = now();
    for (int i = 0; i < CASES; i++)
        check_one_case(blocks, i % 32);
    std::printf("%g\n", (now() - start) / CASES);
}

void copy(size_t bytes) {
    char *from = allocate<char>(bytes), *to = allocate<char>(bytes);
    hipEvent_t start, stop;
    check(hipEventCreate(&start));
    check(hipEventCreate(&stop));
    float best = 1e9F;
    for (int i = 0; i < 10; i++) {
        float milliseconds = 0;
        check(hipEventRecord(start, nullptr));
        check(hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, nullptr));
        check(hipEventRecord(stop, nullptr));
        while (hipEventQuery(stop) == hipErrorNotReady) {
        }
        check(hipEventElapsedTime(&milliseconds, start, stop));
        best = std::min(best, milliseconds);
    }
    std::printf("%g\n", 2e3 * static_cast<double>(bytes) / best);
}

void take_all_memory() {
    void *memory = nullptr;
    for (size_t bytes = size_t{1} << 36; bytes >= 1 << 20;)
        if (hipMalloc(&memory, bytes) != hipSuccess)
            bytes /= 2;
}

void job() {
    float *out = allocate<float>(1), result = 0;
    const unsigned blocks = 8 * units();
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    const double start = now();
    for (long kernels = 1;; kernels++) {
        work<<<blocks, BLOCK>>>(out);
        check(hipMemcpy(&result, out, sizeof result, hipMemcpyDeviceToHost));
        if (poll(&input, 1, 0) <= 0)
            continue;
        char line[16] = "";
        if (read(STDIN_FILENO, line, sizeof line - 1) <= 0)
            return;
        if (std::string(line) == "hog\n")
            take_all_memory();
        std::printf("%ld %.6f\n", kernels, now() - start);
        std::fflush(stdout);
    }
}

} // namespace

int main(int argc, char **argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "floor")
        check_one_case(1, 1);
    else if (mode == "baseline" && argc == 3)
        baseline(static_cast<unsigned>(std::stoul(argv[2])));
    else if (mode == "copy" && argc == 3)
        copy(std::stoull(argv[2]));
    else if (mode == "job")
        job();
    else
        return 64;
    std::fflush(stdout);
    _exit(EXIT_SUCCESS); // as the worker does
}
