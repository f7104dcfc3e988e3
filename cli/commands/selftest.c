#include <string.h>

#include "cli/commands.h"
#include "cli/local.h"
#include "cli/view.h"

// From the best to the worst.
enum finding { NOT_RUN, CAUGHT, INCONCLUSIVE, MISSED };

DEFINE_NAMES(finding_names, "not_run", "caught", "inconclusive", "missed");

static const struct {
    const char *headline;
    const char *explanation;
    enum colour colour;
    enum state like; // for the exit status
} findings[] = {
    [NOT_RUN] = {.colour = PLAIN},
    [CAUGHT] = {"PASSED",
                "One bit of one result was flipped in each probe, which caught it and said where. "
                "This vouches for the probes; `gpuvet run` tests the GPU.",
                GREEN, STATE_HEALTHY},
    [INCONCLUSIVE] = {"INCONCLUSIVE",
                      "Some probes could not be tried, or met a fault that was not planted. "
                      "`gpuvet doctor` says what keeps them from running, and `gpuvet run` tests "
                      "the GPU.",
                      YELLOW, STATE_UNKNOWN},
    [MISSED] = {"FAILED",
                "A probe did not catch or locate the bit that was flipped in it, so its passes "
                "prove nothing here. Report this as a bug in gpuvet.",
                RED, STATE_FAILED},
};

// Where the probe names a unit and a lane, they must be those on which the bit was flipped.
static bool is_located(const json_t *probe, const json_t *evidence) {
    const json_t *unit = json_object_get(probe, "planted_unit");
    if (!unit)
        return json_is_null(json_object_get(evidence, "unit"));
    return json_equal(unit, json_object_get(evidence, "unit")) &&
           json_equal(json_object_get(probe, "planted_lane"), json_object_get(evidence, "lane"));
}

static enum finding probe_finding(const json_t *probe) {
    const json_t *evidence = json_object_get(probe, "evidence");
    const bool shown = *text_at(evidence, "case") && *text_at(evidence, "actual") &&
                       *text_at(evidence, "expected") &&
                       !text_is(evidence, "actual", text_at(evidence, "expected"));
    switch (name_find(&probe_result_names, text_at(probe, "result"))) {
    case RESULT_FAIL:
        if (json_is_true(json_object_get(probe, "stray")))
            return INCONCLUSIVE;
        return shown && is_located(probe, evidence) ? CAUGHT : MISSED;
    case RESULT_PASS:
        return MISSED;
    case RESULT_SKIPPED:
    case RESULT_UNSUPPORTED:
        return NOT_RUN;
    default:
        return INCONCLUSIVE;
    }
}

static enum finding worse(enum finding one, enum finding other) {
    return one > other ? one : other;
}

static enum finding gpu_finding(const json_t *gpu) {
    const json_t *round = json_object_get(gpu, "round");
    enum finding worst = NOT_RUN;
    EACH_IN (probe, round, "probes")
        worst = worse(worst, probe_finding(probe));
    const bool complete = worst != NOT_RUN && text_is(round, "outcome", "fail");
    return complete ? worst : worse(worst, INCONCLUSIVE);
}

static enum finding node_finding(const json_t *status) {
    enum finding worst = length_at(status, "gpus") > 0 ? CAUGHT : INCONCLUSIVE;
    EACH_IN (gpu, status, "gpus")
        worst = worse(worst, gpu_finding(gpu));
    return worst;
}

static void print_probe(const json_t *probe, bool verbose) {
    const enum finding finding = probe_finding(probe);
    const json_t *evidence = json_object_get(probe, "evidence");
    char text[MESSAGE_SIZE];
    if (finding != CAUGHT)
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
    const bool judged = finding == CAUGHT || finding == MISSED;
    print_cell(findings[finding].colour, judged ? 6 : 11, "%s",
               judged ? name_of(&finding_names, (int)finding) : text_at(probe, "result"));
    print_words(PLAIN, 30, "%s", text);
    end_line();
}

// Why nothing was tried; the state that the corrupted values led to means nothing.
static const char *obstacle(const json_t *gpu) {
    const char *message = text_at(json_object_get(gpu, "round"), "message");
    return *message ? message : text_at(gpu, "message");
}

static void print_gpu(const json_t *gpu, bool every_probe, bool verbose) {
    const json_t *round = json_object_get(gpu, "round");
    size_t caught = 0, tried = 0;
    EACH_IN (probe, round, "probes") {
        caught += probe_finding(probe) == CAUGHT;
        tried += probe_finding(probe) != NOT_RUN;
    }
    print_cell(BOLD, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(findings[gpu_finding(gpu)].colour, 16, "%zu of %zu caught", caught, tried);
    print_cell(PLAIN, 0, "%s", text_at(gpu, "model"));
    end_line();
    if (gpu_finding(gpu) == INCONCLUSIVE)
        print_field("Why", "%s", obstacle(gpu));
    EACH_IN (probe, round, "probes")
        if (every_probe || probe_finding(probe) != CAUGHT)
            print_probe(probe, verbose);
}

static void print_findings(const json_t *status, bool verbose) {
    const enum finding finding = node_finding(status);
    print_words(BOLD, 0, "%s: self-test ", text_at(status, "host"));
    print_paragraph(findings[finding].colour, "%s", findings[finding].headline);
    view_simulated(status);
    view_problems(status);
    print_paragraph(PLAIN, "%s", findings[finding].explanation);
    end_line();
    if (length_at(status, "gpus") == 0)
        print_paragraph(PLAIN, "%s", text_at(status, "message"));
    EACH_IN (gpu, status, "gpus")
        print_gpu(gpu, verbose || length_at(status, "gpus") == 1, verbose);
}

// Nobody may take a self-test's document for a verdict on the GPU.
static void replace_verdict(json_t *subject, enum finding finding) {
    static const char *const verdict[] = {"state", "reason", "action", "strikes", "evidence"};
    for (size_t i = 0; i < ARRAY_SIZE(verdict); i++)
        json_object_del(subject, verdict[i]);
    if (finding != INCONCLUSIVE)
        json_object_set_new(subject, "message", json_string(findings[finding].explanation));
    json_object_set_new(subject, "selftest", json_string(name_of(&finding_names, (int)finding)));
}

static int selftest(const struct options *options, const struct settings *settings) {
    json_auto_t *status = NULL;
    const int failure = local_run(options, settings, ONESHOT_SELFTEST, &status);
    if (failure)
        return failure;

    const enum finding finding = node_finding(status);
    if (GIVEN(options, JSON)) {
        replace_verdict(status, finding);
        EACH_IN (gpu, status, "gpus")
            replace_verdict(gpu, gpu_finding(gpu));
        print_json(status);
    } else {
        print_findings(status, GIVEN(options, VERBOSE));
    }
    return state_exit_status(findings[finding].like);
}

const struct command selftest_command = {
    .name = "selftest",
    .summary = "Show that each probe catches one flipped bit",
    .options = {WITH(LEVEL), WITH(PROBE), WITH(SEED), WITH(GPU), WITH(VERBOSE), WITH(JSON)},
    .run = selftest,
};
