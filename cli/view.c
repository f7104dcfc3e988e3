#include "cli/view.h"

#include <inttypes.h>
#include <string.h>

enum colour colour_of(const char *word) {
    static const struct {
        const char *word;
        enum colour colour;
    } colours[] = {
        {"healthy", GREEN},  {"pass", GREEN},      {"degraded", YELLOW},
        {"unknown", YELLOW}, {"untested", YELLOW}, {"failed", RED},
        {"fail", RED},       {"timeout", RED},     {"error", RED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(colours); i++)
        if (strcmp(colours[i].word, word) == 0)
            return colours[i].colour;
    return PLAIN;
}

void view_simulated(const json_t *status) {
    if (flag_at(status, "simulated"))
        print_paragraph(MAGENTA, "SIMULATED: these GPUs are not real hardware.");
}

void view_problems(const json_t *status) {
    EACH_IN (problem, status, "problems") {
        print_words(YELLOW, 0, "Problem: ");
        print_words(PLAIN, 2, "%s", json_string_value(problem) ?: "");
        end_line();
    }
}

void view_pause(const json_t *status) {
    const json_t *pause = json_object_get(status, "paused");
    if (!json_is_object(pause))
        return;
    print_words(YELLOW, 0, "Paused ");
    print_words(PLAIN, 2, "%s", phrase_age(text_at(pause, "since")).text);
    if (*text_at(pause, "reason"))
        print_words(PLAIN, 2, " (%s)", text_at(pause, "reason"));
    if (*text_at(pause, "until"))
        print_words(PLAIN, 2, ", until %s UTC or", phrase_time(text_at(pause, "until")).text);
    else
        print_words(PLAIN, 2, ", until");
    print_words(PLAIN, 2, " `gpuvet resume`.");
    end_line();
}

void describe_evidence(const json_t *evidence, char text[MESSAGE_SIZE]) {
    char unit[32] = "", place[80] = "", lane[32] = "", values[80] = " went wrong";
    if (count_at(evidence, "unit") >= 0)
        TEXT_FORMAT(unit, " unit %" PRId64, count_at(evidence, "unit"));
    if (*text_at(evidence, "place"))
        TEXT_FORMAT(place, " (%s)", text_at(evidence, "place"));
    if (count_at(evidence, "lane") >= 0)
        TEXT_FORMAT(lane, "%s lane %" PRId64, *unit ? "," : "", count_at(evidence, "lane"));
    if (*text_at(evidence, "actual"))
        TEXT_FORMAT(values, " returned %s, not %s", text_at(evidence, "actual"),
                    text_at(evidence, "expected"));
    const char *name = text_at(evidence, *text_at(evidence, "case") ? "case" : "probe");
    text_format(text, MESSAGE_SIZE, "%s:%s%s%s%s", name, *unit || *lane ? unit : " the GPU", place,
                lane, values);
}

void view_evidence(const json_t *evidence) {
    if (!json_is_object(evidence))
        return;
    char text[MESSAGE_SIZE];
    describe_evidence(evidence, text);
    if (*text_at(evidence, "case") || *text_at(evidence, "actual"))
        print_field("Evidence", "%s", text);
    const json_t *burn = json_object_get(evidence, "burn");
    if (json_is_object(burn)) {
        TEXT_FORMAT(text, "a burn of %s", phrase_duration(real_at(burn, "planned_seconds")).text);
        if (*text_at(burn, "phase"))
            TEXT_APPEND(text, ", in its %s phase", text_at(burn, "phase"));
        if (real_at(burn, "temperature_celsius") > 0)
            TEXT_APPEND(text, ", at %.0f °C", real_at(burn, "temperature_celsius"));
        print_field("Found by", "%s; a short or cold test may not show it", text);
    }
    print_command_field("Replay", text_at(evidence, "replay"));
}

void view_finding_end(const json_t *finding) {
    if (*text_at(finding, "ends_at"))
        print_field("", "ends at %s UTC, unless it recurs",
                    phrase_time(text_at(finding, "ends_at")).text);
}

void view_advice_step(const json_t *step, bool first) {
    print_field(first ? "Next" : "", "%s", text_at(step, "text"));
    print_command_field("", text_at(step, "command"));
}

// The node's own steps name no GPU, and come first in its advice.
void view_node_advice(const json_t *status) {
    EACH_IN (step, status, "advice")
        if (length_at(step, "gpus") == 0)
            view_advice_step(step, step_at == 0);
}

void view_probes(const json_t *gpu) {
    const json_t *round = json_object_get(gpu, "round");
    if (length_at(round, "probes") == 0)
        return;
    end_line();
    print_cell(BOLD, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(PLAIN, 0, "%s round, seed %" PRId64 ", %s", text_at(round, "level"),
               count_at(round, "seed"), phrase_seconds(real_at(round, "seconds")).text);
    end_line();
    print_cell(FAINT, 0, "  %-20s%-13s%13s%11s%12s", "PROBE", "RESULT", "CASES", "UNITS",
               "GPU TIME");
    end_line();
    EACH_IN (probe, round, "probes") {
        const int64_t covered = count_at(probe, "units_covered");
        print_cell(PLAIN, 20, "  %s", text_at(probe, "name"));
        print_cell(colour_of(text_at(probe, "result")), 11, "%s", text_at(probe, "result"));
        print_cell(PLAIN, -13, "%s", phrase_count(count_at(probe, "cases")).text);
        print_cell(PLAIN, -9, "%s%s%s", phrase_count(covered).text, covered < 0 ? "" : "/",
                   covered < 0 ? "" : phrase_count(count_at(gpu, "units")).text);
        print_cell(PLAIN, -10, "%s", phrase_seconds(real_at(probe, "gpu_seconds")).text);
        end_line();
        if (*text_at(probe, "message") && !text_is(probe, "result", "fail")) {
            print_words(FAINT, 4, "%s", text_at(probe, "message"));
            end_line();
        }
    }
}

void view_named_gpus(const json_t *status, const struct gpu_names *names) {
    if (names->count == 0) {
        print_words(PLAIN, 0, "every GPU");
        return;
    }
    const char *separator = "";
    EACH_IN (gpu, status, "gpus") {
        if (!gpu_is_named(gpu, names))
            continue;
        print_words(PLAIN, 0, "%s%s", separator, text_at(gpu, "id"));
        separator = ", ";
    }
    // `clear` makes the daemon forget a GPU that was removed.
    const char *gone = status_find_unknown_gpu(status, names);
    if (gone)
        print_words(PLAIN, 0, "%sGPU %s", separator, gone);
}
