#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "monitor/findings/recent_job.h"

static struct moment at(int64_t time) {
    return (struct moment){.wall = time, .steady = time};
}

// Two owners hold the GPU for a day, and a finding opens `delay` after they release it.
static struct verdict fail_after_job(int64_t delay) {
    struct recent_job job = {0};
    struct holds holds = {0};
    struct findings findings = {0};
    holds_add(&holds, "a", 0);
    holds_add(&holds, "b", 0);
    recent_job_update(&job, &holds, &findings, at(0));
    if (delay >= 0) {
        holds.count = 0;
        recent_job_update(&job, &holds, &findings, at(DAY));
    }
    const struct finding *finding =
        findings_open(&findings, FINDING_CRASHED, at(DAY + delay), "it crashed");
    recent_job_update(&job, &holds, &findings, at(DAY + delay));
    return finding_verdict(finding, 0);
}

static void a_job_is_named_until_ten_minutes_after_its_end(void **state) {
    assert_string_equal(fail_after_job(-HOUR).message, "it crashed (during a, b)");
    assert_string_equal(fail_after_job(10 * MINUTE).message, "it crashed (just after a, b)");
    assert_string_equal(fail_after_job(10 * MINUTE + 1).message, "it crashed");
}

static void an_older_finding_does_not_name_a_later_job(void **state) {
    struct recent_job job = {0};
    struct holds holds = {0};
    struct findings findings = {0};
    const struct finding *finding = findings_open(&findings, FINDING_HOT, at(0), "hot");
    holds_add(&holds, "a", HOUR);
    recent_job_update(&job, &holds, &findings, at(HOUR));
    assert_string_equal(finding->job, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_named_until_ten_minutes_after_its_end),
        cmocka_unit_test(an_older_finding_does_not_name_a_later_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
