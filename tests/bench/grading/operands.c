// gpuvet-operands: plans the arithmetic probes as for an H100, runs their kernels for the threads
// of one lane, and writes down each multiply-add that they execute.

#include <getopt.h>
#include <unistd.h>

#include "platforms/sim/observer.h"
#include "probes/probe.h"
#include "tests/bench/grading/thread.h"
#include "tests/bench/grading/vectors.h"

static const char usage[] =
    "Usage: gpuvet-operands [--beside-job] [--only directed|full-rate] FORMAT SEED LANE\n"
    "\n"
    "Writes the multiply-adds that one lane of an H100 executes in a quick round's arithmetic and\n"
    "arithmetic_volume probes, in order. Each is a, b and c in little-endian order, and a byte "
    "for\n"
    "the rounding: 0 to nearest, 1 to zero, 2 down, 3 up.\n"
    "\n"
    "  FORMAT        fp32, fp64, or fp16 for the low one of each pair of halves\n"
    "  SEED          the round's\n"
    "  LANE          from 0 to 127; where it runs two threads, one follows the other\n"
    "  --beside-job  the shorter round that runs beside a job\n"
    "  --only        one of the two kinds of work whose results are bundled\n";

DECLARE_KERNEL(directed_multiply_adds);
DECLARE_KERNEL(arithmetic_volume);

// The tests that units vote on have two threads for each lane of an H100's SM; the others have one.
enum { H100_LANES = 128, H100_SATURATING_THREADS = 256 };

static const struct device_traits h100 = {
    .warp_size = 32, .units = 132, .platform = {.slowness = 1, .double_slowness = 1}};

static uint32_t wanted_bits;

void host_out_of_memory(void) {
    errx(EX_OSERR, "out of memory");
}

void sim_observe(const struct sim_multiply_add *operation) {
    if (operation->bits == wanted_bits)
        write_vector(operation->bits, operation->operands, operation->rounding);
}

static void run_probe(const struct probe *probe, struct plan plan, kernel_address *only,
                      uint32_t lane) {
    probe->plan(&plan);
    expect_plan(&plan);
    for (const struct planned_test *p = plan.tests; p < plan.tests + plan.count; p++) {
        const struct kernel_args args = {.seed = p->seed,
                                         .variant = p->test.variant,
                                         .steps = p->test.steps,
                                         .inputs = p->inputs};
        const uint32_t threads =
            p->test.method == CHECK_BY_VOTE ? H100_SATURATING_THREADS : H100_LANES;
        if (!only || p->test.kernel == only)
            for (uint32_t rank = lane; rank < threads; rank += H100_LANES)
                run_thread(p->test.kernel(), args, threads, rank);
    }
    plan_clear(&plan);
}

static kernel_address *parse_work(const char *name) {
    if (strcmp(name, "directed") == 0)
        return directed_multiply_adds_kernel;
    if (strcmp(name, "full-rate") != 0)
        errx(EX_USAGE, "--only takes directed or full-rate, not '%s'", name);
    return arithmetic_volume_kernel;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"beside-job", no_argument, NULL, 'b'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct plan plan = {.traits = &h100, .level = LEVEL_QUICK};
    kernel_address *only = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'b') {
            plan.beside_job = true;
        } else if (option == 'o') {
            only = parse_work(optarg);
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : EX_USAGE;
        }
    }
    if (argc - optind != 3)
        errx(EX_USAGE, "give FORMAT, SEED and LANE; see --help");
    wanted_bits = parse_format(argv[optind])->bits;
    plan.seed = parse_number("SEED", argv[optind + 1], UINT64_MAX);
    const uint32_t lane = (uint32_t)parse_number("LANE", argv[optind + 2], H100_LANES - 1);
    if (isatty(STDOUT_FILENO))
        errx(EX_USAGE, "the vectors are binary; send them to a file or a pipe");

    run_probe(&arithmetic_probe, plan, only, lane);
    run_probe(&arithmetic_volume_probe, plan, only, lane);
    return finish_vectors();
}
