// Prints a whole status document, for `run`, `burn` and `status`.
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cli/view.h"

static size_t count_in_state(const json_t *status, enum state state) {
    size_t count = 0;
    EACH_IN (gpu, status, "gpus")
        count += state_of(gpu) == state;
    return count;
}

static void print_headline(const json_t *status) {
    const char *state = name_of(&verdict_state_names, (int)state_of(status));
    char capitals[16];
    TEXT_SET(capitals, state);
    for (char *letter = capitals; *letter; letter++)
        *letter = (char)toupper(*letter);
    print_words(BOLD, 0, "%s: ", text_at(status, "host"));
    print_words(colour_of(state), 0, "%s", capitals);

    const char *separator = " (";
    for (int each = STATE_FAILED; each <= STATE_HEALTHY; each++) {
        const size_t count = count_in_state(status, (enum state)each);
        if (count == 0)
            continue;
        print_words(PLAIN, 2, "%s%s %s", separator,
                    separator[0] == ',' ? phrase_count((int64_t)count).text
                                        : phrase_plural(count, "GPU").text,
                    name_of(&verdict_state_names, each));
        separator = ", ";
    }
    print_words(PLAIN, 2, "%s", separator[0] == ',' ? ")" : "");
    end_line();
}

static void print_row(const json_t *gpu, enum status_source source) {
    print_cell(PLAIN, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(colour_of(text_at(gpu, "state")), 8, "%s", text_at(gpu, "state"));
    const bool in_use = flag_at(gpu, "busy") && state_of(gpu) == STATE_HEALTHY;
    print_cell(PLAIN, 18, "%s%s", text_at(gpu, "reason"), in_use ? ", in use" : "");
    print_cell(PLAIN, 11, "%s",
               source == SOURCE_DAEMON
                   ? phrase_age(text_at(gpu, "last_pass")).text
                   : phrase_seconds(real_at(json_object_get(gpu, "round"), "seconds")).text);
    print_cell(PLAIN, 0, "%s", text_at(gpu, "model"));
    end_line();
    const json_t *checks = json_object_get(gpu, "job_checks");
    if (*text_at(checks, "last_pass") &&
        text_is(gpu, "last_checked", text_at(checks, "last_pass"))) {
        print_words(FAINT, ID_WIDTH + 2, "passed a job's own check %s (user %" PRId64 ")",
                    phrase_age(text_at(checks, "last_pass")).text, count_at(checks, "user"));
        end_line();
    }
    EACH_IN (owner, gpu, "holds") {
        print_words(FAINT, ID_WIDTH + 2, "held by %s", json_string_value(owner) ?: "");
        end_line();
    }
}

static void print_table(const json_t *status, enum status_source source) {
    if (length_at(status, "gpus") == 0)
        return;
    end_line();
    print_cell(FAINT, 0, "%-*s  %-10s%-20s%-13s%s", ID_WIDTH, "GPU", "STATE", "REASON",
               source == SOURCE_DAEMON ? "LAST PASS" : "ROUND", "MODEL");
    end_line();
    EACH_IN (gpu, status, "gpus")
        print_row(gpu, source);
}

// Each of `gpus` has the same steps, but the commands may name the GPU.
static void print_shared_advice(const json_t *gpus) {
    EACH_IN (step, json_array_get(gpus, 0), "advice") {
        view_advice_step(step, step_at == 0);
        for (size_t i = 1; i < json_array_size(gpus); i++) {
            const json_t *advice = json_object_get(json_array_get(gpus, i), "advice");
            const char *command = text_at(json_array_get(advice, step_at), "command");
            if (!text_is(step, "command", command))
                print_command_field("", command);
        }
    }
}

// Prints the findings that the verdict's message leaves out, because they are milder or ignored.
static void print_other_findings(const char *label, const json_t *subject) {
    EACH_IN (finding, subject, "findings")
        if (!strstr(text_at(subject, "message"), text_at(finding, "message"))) {
            print_field(label, "%s: %s", text_at(finding, "kind"), text_at(finding, "message"));
            view_finding_end(finding);
        }
}

static void print_failed_probes(const json_t *gpu) {
    char names[MESSAGE_SIZE] = "";
    EACH_IN (probe, json_object_get(gpu, "round"), "probes")
        if (colour_of(text_at(probe, "result")) == RED)
            TEXT_APPEND(names, "%s%s", *names ? ", " : "", text_at(probe, "name"));
    print_field("Probes", "%s", names);
}

static bool advice_has_same_words(const json_t *gpu, const json_t *other) {
    const json_t *others = json_object_get(other, "advice");
    EACH_IN (step, gpu, "advice")
        if (!text_is(step, "text", text_at(json_array_get(others, step_at), "text")))
            return false;
    return length_at(gpu, "advice") == json_array_size(others);
}

// GPUs with the same trouble, as when the driver is down, are printed as one paragraph.
static bool gpus_have_same_trouble(const json_t *gpu, const json_t *other) {
    return gpu == other ||
           (state_of(gpu) == state_of(other) && text_is(gpu, "reason", text_at(other, "reason")) &&
            text_is(gpu, "message", text_at(other, "message")) &&
            length_at(gpu, "findings") == length_at(other, "findings") &&
            !json_is_object(json_object_get(gpu, "evidence")) &&
            !json_is_object(json_object_get(other, "evidence")) &&
            advice_has_same_words(gpu, other));
}

static void print_trouble(const json_t *status, const json_t *gpu, enum status_source source) {
    json_auto_t *group = json_array();
    EACH_IN (other, status, "gpus")
        if (gpus_have_same_trouble(gpu, other))
            json_array_append(group, other);
    const size_t alike = json_array_size(group);
    if (json_array_get(group, 0) != gpu)
        return;

    end_line();
    print_words(BOLD, 0, "%s", text_at(gpu, "id"));
    if (alike > 1)
        print_words(BOLD, 0, " and %zu more", alike - 1);
    print_words(colour_of(text_at(gpu, "state")), 2, " %s", text_at(gpu, "state"));
    if (source == SOURCE_DAEMON && *text_at(gpu, "since"))
        print_words(PLAIN, 2, " since %s UTC", phrase_time(text_at(gpu, "since")).text);
    end_line();
    print_field("Why", "%s", text_at(gpu, "message"));
    print_other_findings("Also", gpu);
    print_failed_probes(gpu);
    view_evidence(json_object_get(gpu, "evidence"));
    print_shared_advice(group);
}

void view_headline(const json_t *status) {
    print_headline(status);
    view_simulated(status);
    view_pause(status);
    view_problems(status);
    if (count_in_state(status, state_of(status)) == 0) {
        print_field("Reason", "%s", text_at(status, "reason"));
        print_field("Why", "%s", text_at(status, "message"));
    }
    print_other_findings("Node", status);
    EACH_IN (gpu, status, "excluded_failures")
        print_field("Excluded", "%s has failed (%s): %s", text_at(gpu, "id"),
                    text_at(gpu, "reason"), text_at(gpu, "message"));
    view_node_advice(status);
}

void view_troubles(const json_t *status, enum status_source source) {
    for (int state = STATE_FAILED; state <= STATE_HEALTHY; state++)
        EACH_IN (gpu, status, "gpus")
            if ((int)state_of(gpu) == state &&
                (state < STATE_HEALTHY || length_at(gpu, "findings") > 0))
                print_trouble(status, gpu, source);
}

void view_status(const json_t *status, enum status_source source, bool with_probes) {
    view_headline(status);
    print_table(status, source);
    EACH_IN (gpu, status, "gpus")
        if (with_probes)
            view_probes(gpu);
    view_troubles(status, source);
}
