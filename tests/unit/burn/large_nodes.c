// The parts of a burn that take too long, or need too large a node, for the real programs to show.

#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "burn/burn.h"
#include "burn/host_memory.h"
#include "burn/link_test.h"

#define GIB ((int64_t)1 << 30)

static void a_month_fits_in_a_record_and_keeps_its_peak(void **state) {
    (void)state;
    static struct burn_stats stats;
    struct readings readings = {.clock_hertz = 1.7e9 / 3, .memory_temperature_celsius = 1e2 / 3};
    struct burn_progress progress = {.phase = BURN_HEAT_AND_MEMORY,
                                     .phase_count = BURN_PHASE_COUNT};
    stats_init(&stats, &readings);
    const int seconds = MAX_SAMPLES << 12; // 48 days, with every sample in use
    for (int second = 1; second <= seconds; second++) {
        progress.phases[progress.phase] = (struct phase_totals){
            .seconds = second, .operations = 8e14 / 3 * second, .bytes = 1e12 / 7 * second};
        readings.power_watts = second % 2 ? 600 : 700;
        readings.temperature_celsius = second == 1234567 ? 91 : 200.0 / 3;
        stats_set_progress(&stats, &progress);
        stats_add_sample(&stats, &readings, second);
    }
    int peaks = 0;
    for (const struct sample *each = stats.samples; each < stats.samples + MAX_SAMPLES; each++) {
        assert_true(fabs(each->power_watts - 650) < 0.01);
        peaks += each->temperature_celsius == 91 && fabs(each->seconds - 1234567) < 1 << 12;
    }
    assert_int_equal(peaks, 1);

    json_auto_t *status = json_pack("{s[{so}]}", "gpus", "burn", stats_to_json(&stats, true));
    const size_t bytes = json_dumpb(status, NULL, 0, JSON_INDENT(2));
    print_message("%zu bytes\n", bytes);
    assert_uint_in_range(bytes, 100000, 512 << 10);
}

enum { GPUS = 6 };

static uint32_t blamed_for(const bool bad[GPUS][GPUS], long cause) {
    CLEANUP(links_release) struct links links = {0};
    for (int pair = 0; pair < GPUS * GPUS; pair++) {
        const int from = pair / GPUS, to = pair % GPUS;
        const struct link link = {.from = {(char)('0' + from)},
                                  .to = {(char)('0' + to)},
                                  .result = bad[from][to] ? LINK_FAIL : LINK_PASS};
        if (from != to)
            assert_int_equal(links_put(&links, &link), 0);
    }
    static const char *const ids[GPUS] = {"0", "1", "2", "3", "4", "5"};
    struct link_end ends[GPUS], *pointers[GPUS];
    for (int gpu = 0; gpu < GPUS; gpu++) {
        ends[gpu] = (struct link_end){.id = ids[gpu], .already_faulty = gpu == cause};
        pointers[gpu] = &ends[gpu];
    }
    links_assign_blame(&links, LINK_BIT(LINK_FAIL), pointers, GPUS);
    uint32_t blamed = 0;
    for (int gpu = 0; gpu < GPUS; gpu++)
        blamed |= (uint32_t)(ends[gpu].blamed_for != NULL) << gpu;
    return blamed;
}

static void any_bad_links_are_blamed_on_what_they_share_or_else_on_all_their_ends(void **state) {
    (void)state;
    unsigned short random_state[3] = {1, 2, 3};
    for (int trial = 0; trial < 2000; trial++) {
        bool bad[GPUS][GPUS] = {{0}};
        const long cause = nrand48(random_state) % (2L * GPUS); // or none
        uint32_t shared = ~0U, ends = 0;
        for (int count = trial % 5; count > 0; count--) {
            const long from = nrand48(random_state) % GPUS;
            const long to = (from + 1 + nrand48(random_state) % (GPUS - 1)) % GPUS;
            bad[from][to] = true;
            if (from == cause || to == cause)
                continue;
            shared &= 1U << from | 1U << to;
            ends |= 1U << from | 1U << to;
        }
        assert_int_equal(blamed_for(bad, cause), shared & ends ?: ends);
    }
}

static void links_are_compared_only_within_a_known_kind(void **state) {
    (void)state;
    struct link list[] = {
        {"a", "b", LINK_PASS, "wide", 200, 200, {.unit = 0}},
        {"b", "a", LINK_PASS, "wide", 200, 150, {.unit = 0}},
        {"a", "c", LINK_PASS, "narrow", 50, 50, {.unit = 0}},
        {"c", "a", LINK_PASS, "narrow", 41, 50, {.unit = 0}},
        {"a", "d", LINK_PASS, "", 25, 25, {.unit = 0}},
        {"d", "a", LINK_PASS, "", 1, 1, {.unit = 0}},
    };
    struct links links = {list, ARRAY_SIZE(list)};
    links_mark_slow(&links, &links);
    for (size_t i = 0; i < ARRAY_SIZE(list); i++)
        assert_int_equal(list[i].result, i == 1 ? LINK_SLOW : LINK_PASS);
}

static void cycles_from_a_fixed_clock_get_the_wider_margin(void **state) {
    (void)state;
    assert_true(is_slow_by_cycles(&(struct gpu_identity){.cycles_are_time = false}, 1.2));
    assert_false(is_slow_by_cycles(&(struct gpu_identity){.cycles_are_time = true}, 1.2));
    assert_true(is_slow_by_cycles(&(struct gpu_identity){.cycles_are_time = true}, 1.3));
}

static void partitions_divide_memory_and_one_per_card_tests_links(void **state) {
    (void)state;
    static const struct settings settings = {.platforms[PLATFORM_AMD] = true};
    static struct probe_request request;
    const struct moment now = {0};
    CLEANUP(node_freep) struct node *node = node_new(&settings, 0, now);
    CLEANUP(burn_freep) struct burn *burn = burn_new(node, &(struct burn_options){0}, 512 * GIB);
    for (int i = 0; i < 64; i++) {
        struct gpu_identity identity = {.platform = PLATFORM_AMD};
        TEXT_FORMAT(identity.id, "0000:%02x:00.%d", i / 8, i % 8);
        TEXT_FORMAT(identity.card, "0000:%02x:00.0", i / 8);
        node_add_gpu(node, &identity, now)->presence.telemetry.readings.memory_total_bytes =
            192 * GIB;
    }
    assert_true(node->policy.max_workers > 64);
    FOR_EACH_GPU (gpu, node) {
        assert_int_equal(burn_hooks.prepare_request(burn, gpu, &request, now), 0);
        assert_uint_in_range(request.card_bytes, 23 * GIB, 24 * GIB - 1);
        assert_int_equal(request.host_bytes, 4 * GIB);
        burn_state_find(burn, gpu->identity.id)->stage =
            gpu == node->gpus[8] ? STAGE_ABANDONED : STAGE_AWAITS_LINKS;
    }
    assert_true(link_test_begin(burn, &request, now));
    assert_int_equal(request.peer_count, 8);
    assert_string_equal(request.peers[1].id, "0000:01:00.1");
    assert_string_equal(request.peers[7].id, "0000:07:00.0");
}

static void write_file(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    TEXT_FORMAT(path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void the_hosts_memory_is_within_every_cgroups_limit(void **state) {
    (void)state;
    char root[] = "/tmp/gpuvet-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(host_memory_available(root), 0);
    write_file(root, "proc/meminfo", "MemTotal:  900 kB\nMemAvailable:   500 kB\n");
    write_file(root, "proc/self/cgroup", "4:memory:/old\n0::/job/task\n");
    write_file(root, "sys/fs/cgroup/job/task/memory.max", "max\n");
    write_file(root, "sys/fs/cgroup/job/task/memory.current", "10\n");
    assert_int_equal(host_memory_available(root), 500 * 1024);
    write_file(root, "sys/fs/cgroup/job/memory.max", "9000\n");
    write_file(root, "sys/fs/cgroup/job/memory.current", "1000\n");
    assert_int_equal(host_memory_available(root), 8000);
    write_file(root, "sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
    write_file(root, "sys/fs/cgroup/memory/old/memory.usage_in_bytes", "200\n");
    assert_int_equal(host_memory_available(root), 500);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_month_fits_in_a_record_and_keeps_its_peak),
        cmocka_unit_test(any_bad_links_are_blamed_on_what_they_share_or_else_on_all_their_ends),
        cmocka_unit_test(links_are_compared_only_within_a_known_kind),
        cmocka_unit_test(cycles_from_a_fixed_clock_get_the_wider_margin),
        cmocka_unit_test(partitions_divide_memory_and_one_per_card_tests_links),
        cmocka_unit_test(the_hosts_memory_is_within_every_cgroups_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
