#include <string.h>

#include "cli/commands.h"
#include "cli/local.h"
#include "cli/view.h"

// From the best to the worst.
enum selftest_grade { NOT_RUN, CAUGHT, INCONCLUSIVE, MISSED };

DEFINE_NAMES(selftest_grade_names, "not_run", "caught", "inconclusive", "missed");

static const struct {
    const char *headline;
    const char *explanation;
    enum colour colour;
    enum state exit_like; // the state whose exit status this grade has
} grades[] = {
    [NOT_RUN] = {.colour = PLAIN},
    [CAUGHT] = {"PASSED",
                "One bit of one result was flipped in each probe, which caught it and said where. "
                "This tests the probes; `gpuvet run` tests the GPU.",
                GREEN, STATE_HEALTHY},
    [INCONCLUSIVE] = {"INCONCLUSIVE",
                      "Some probes could not be tried, or met a fault that was not injected. "
                      "`gpuvet doctor` says what keeps them from running, and `gpuvet run` tests "
                      "the GPU.",
                      YELLOW, STATE_UNKNOWN},
    [MISSED] = {"FAILED",
                "A probe did not catch or locate the bit that was flipped in it, so its passes "
                "prove nothing here. Report this as a bug in gpuvet.",
                RED, STATE_FAILED},
};

// Where the probe names a unit and a lane, they must be those on which the bit was flipped.
static bool evidence_matches_injection(const json_t *probe, const json_t *evidence) {
    const json_t *unit = json_object_get(probe, "planted_unit");
    if (!unit)
        return json_is_null(json_object_get(evidence, "unit"));
    return json_equal(unit, json_object_get(evidence, "unit")) &&
           json_equal(json_object_get(probe, "planted_lane"), json_object_get(evidence, "lane"));
}

static enum selftest_grade probe_grade(const json_t *probe) {
    const json_t *evidence = json_object_get(probe, "evidence");
    const bool shown = *text_at(evidence, "case") && *text_at(evidence, "actual") &&
                       *text_at(evidence, "expected") &&
                       !text_is(evidence, "actual", text_at(evidence, "expected"));
    switch (name_find(&probe_result_names, text_at(probe, "result"))) {
    case RESULT_FAIL:
        if (json_is_true(json_object_get(probe, "stray")))
            return INCONCLUSIVE;
        return shown && evidence_matches_injection(probe, evidence) ? CAUGHT : MISSED;
    case RESULT_PASS:
        return MISSED;
    case RESULT_SKIPPED:
    case RESULT_UNSUPPORTED:
        return NOT_RUN;
    default:
        return INCONCLUSIVE;
    }
}

static enum selftest_grade worse_grade(enum selftest_grade one, enum selftest_grade other) {
    return one > other ? one : other;
}

static enum selftest_grade gpu_grade(const json_t *gpu) {
    const json_t *round = json_object_get(gpu, "round");
    enum selftest_grade worst = NOT_RUN;
    EACH_IN (probe, round, "probes")
        worst = worse_grade(worst, probe_grade(probe));
    const bool complete = worst != NOT_RUN && text_is(round, "outcome", "fail");
    return complete ? worst : worse_grade(worst, INCONCLUSIVE);
}

static enum selftest_grade node_grade(const json_t *status) {
    enum selftest_grade worst = length_at(status, "gpus") > 0 ? CAUGHT : INCONCLUSIVE;
    EACH_IN (gpu, status, "gpus")
        worst = worse_grade(worst, gpu_grade(gpu));
    return worst;
}

static void print_probe(const json_t *probe, bool verbose) {
    const enum selftest_grade grade = probe_grade(probe);
    const json_t *evidence = json_object_get(probe, "evidence");
    char text[MESSAGE_SIZE];
    if (grade != CAUGHT)
        TEXT_SET(text, text_at(probe, "message"));
    else if (verbose)
        describe_evidence(evidence, text);
    else if (json_object_get(probe, "planted_unit"))
        TEXT_FORMAT(text, "on unit %lld, lane %lld",
                    json_integer_value(json_object_get(evidence, "unit")),
                    json_integer_value(json_object_get(evidence, "lane")));
    else
        TEXT_FORMAT(text, "read %s, not %s", text_at(evidence, "actual"),
                    text_at(evidence, "expected"));

    print_cell(PLAIN, 20, "  %s", text_at(probe, "name"));
    const bool tried = grade == CAUGHT || grade == MISSED;
    print_cell(grades[grade].colour, tried ? 6 : 11, "%s",
               tried ? name_of(&selftest_grade_names, (int)grade) : text_at(probe, "result"));
    print_words(PLAIN, 30, "%s", text);
    end_line();
}

// Prefers the round's message, since the GPU's verdict only reflects the bits that we flipped.
static const char *why_inconclusive(const json_t *gpu) {
    const char *message = text_at(json_object_get(gpu, "round"), "message");
    return *message ? message : text_at(gpu, "message");
}

static void print_gpu(const json_t *gpu, bool every_probe, bool verbose) {
    const json_t *round = json_object_get(gpu, "round");
    size_t caught = 0, tried = 0;
    EACH_IN (probe, round, "probes") {
        caught += probe_grade(probe) == CAUGHT;
        tried += probe_grade(probe) != NOT_RUN;
    }
    print_cell(BOLD, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(grades[gpu_grade(gpu)].colour, 16, "%zu of %zu caught", caught, tried);
    print_cell(PLAIN, 0, "%s", text_at(gpu, "model"));
    end_line();
    if (gpu_grade(gpu) == INCONCLUSIVE)
        print_field("Why", "%s", why_inconclusive(gpu));
    EACH_IN (probe, round, "probes")
        if (every_probe || probe_grade(probe) != CAUGHT)
            print_probe(probe, verbose);
}

static void print_selftest(const json_t *status, bool verbose) {
    const enum selftest_grade grade = node_grade(status);
    print_words(BOLD, 0, "%s: self-test ", text_at(status, "host"));
    print_paragraph(grades[grade].colour, "%s", grades[grade].headline);
    view_simulated(status);
    view_problems(status);
    print_paragraph(PLAIN, "%s", grades[grade].explanation);
    end_line();
    if (length_at(status, "gpus") == 0)
        print_paragraph(PLAIN, "%s", text_at(status, "message"));
    EACH_IN (gpu, status, "gpus")
        print_gpu(gpu, verbose || length_at(status, "gpus") == 1, verbose);
}

// Removes the verdict, so that a script cannot mistake the injected failures for real ones.
static void replace_verdict(json_t *subject, enum selftest_grade grade) {
    static const char *const verdict[] = {"state",    "reason", "action", "strikes",
                                          "evidence", "advice", "rank",   "worst_gpu"};
    for (size_t i = 0; i < ARRAY_SIZE(verdict); i++)
        json_object_del(subject, verdict[i]);
    if (grade != INCONCLUSIVE)
        json_object_set_new(subject, "message", json_string(grades[grade].explanation));
    json_object_set_new(subject, "selftest",
                        json_string(name_of(&selftest_grade_names, (int)grade)));
}

static int selftest(const struct options *options, const struct settings *settings) {
    json_auto_t *status = NULL;
    const int failure = local_run(options, settings, ONESHOT_SELFTEST, &status);
    if (failure)
        return failure;

    const enum selftest_grade grade = node_grade(status);
    if (GIVEN(options, JSON)) {
        replace_verdict(status, grade);
        EACH_IN (gpu, status, "gpus")
            replace_verdict(gpu, gpu_grade(gpu));
        print_json(status);
    } else {
        print_selftest(status, GIVEN(options, VERBOSE));
    }
    return state_exit_status(grades[grade].exit_like);
}

const struct command selftest_command = {
    .name = "selftest",
    .summary = "Show that each probe catches one flipped bit",
    .options = {WITH(LEVEL), WITH(PROBE), WITH(SEED), WITH(GPU), WITH(VERBOSE), WITH(JSON)},
    .run = selftest,
};
