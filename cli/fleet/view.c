#include "cli/fleet/view.h"

#include "cli/view.h"
#include "monitor/clock.h"

static void print_headline(const json_t *fleet) {
    size_t counts[STATE_HEALTHY + 1] = {0}, gpus = 0;
    bool simulated = false;
    EACH_IN (node, fleet, "nodes") {
        counts[state_of(node)]++;
        gpus += length_at(node, "gpus");
        simulated |= flag_at(node, "simulated");
    }
    print_words(BOLD, 0, "%s on %s", phrase_plural(gpus, "GPU").text,
                phrase_plural(length_at(fleet, "nodes"), "node").text);
    const char *separator = ": ";
    for (int state = STATE_FAILED; state <= STATE_HEALTHY; state++) {
        const char *name = name_of(&verdict_state_names, state);
        if (counts[state] == 0)
            continue;
        print_words(PLAIN, 2, "%s", separator);
        print_words(colour_of(name), 2, "%s %s", phrase_plural(counts[state], "node").text, name);
        separator = ", ";
    }
    if (length_at(fleet, "outliers") > 0)
        print_words(YELLOW, 2, "; %s", phrase_plural(length_at(fleet, "outliers"), "outlier").text);
    if (length_at(fleet, "unreachable") > 0)
        print_words(YELLOW, 2, "; no answer from %s",
                    phrase_plural(length_at(fleet, "unreachable"), "source").text);
    end_line();
    if (simulated)
        print_paragraph(MAGENTA, "SIMULATED: some or all of these GPUs are not real hardware.");
}

// Starts an item with its host, and its GPU if it has one. Hosts' names need not differ, so the
// source is printed too.
static void print_item(const json_t *node, const char *id, const json_t *card, enum colour colour,
                       const char *label) {
    print_words(BOLD, 0, "%s%s%s", text_at(node, "host"), *id ? " " : "", id);
    print_words(colour, 2, "  %s", label);
    print_words(FAINT, 2, "  from %s", text_at(node, "source"));
    end_line();
    const char *name = *text_at(card, "serial") ? "serial" : "uuid";
    if (*text_at(card, name))
        print_field("Card", "%s%s%s %s", text_at(card, "model"),
                    *text_at(card, "model") ? ", " : "", name, text_at(card, name));
}

// `subject` is the node itself, or one of its GPUs.
static void print_verdict(const json_t *node, const json_t *subject) {
    char label[MESSAGE_SIZE];
    TEXT_FORMAT(label, "%s (%s)", text_at(subject, "state"), text_at(subject, "reason"));
    print_item(node, text_at(subject, "id"), subject, colour_of(text_at(subject, "state")), label);
    print_field("Why", "%s", text_at(subject, "message"));
    EACH_IN (step, subject, "advice")
        view_advice_step(step, step_at == 0);
    // Releases before 0.2.0 give no advice.
    if (length_at(subject, "advice") == 0 && !text_is(subject, "action", "none"))
        print_field("Action", "%s", text_at(subject, "action"));
}

// Prints `heading` before the first item of a section.
static void start_item(const char **heading) {
    if (*heading) {
        end_line();
        print_paragraph(BOLD, "%s", TAKE(*heading));
    }
}

// A node's GPUs are mostly unknown or untested for one cause, which is printed once.
static void print_state(const json_t *fleet, enum state state, const char *heading) {
    EACH_IN (node, fleet, "nodes") {
        // A failed node's message leaves out its unknown GPUs.
        const bool by_gpu = state == STATE_FAILED || state == STATE_DEGRADED ||
                            (state == STATE_UNKNOWN && state_of(node) == STATE_FAILED);
        size_t gpus = 0;
        EACH_IN (gpu, node, "gpus") {
            if (!by_gpu || state_of(gpu) != state)
                continue;
            gpus++;
            start_item(&heading);
            print_verdict(node, gpu);
        }
        if (state_of(node) == state && (gpus == 0 || length_at(node, "advice") > 0)) {
            start_item(&heading);
            print_verdict(node, node);
        }
    }
}

static void print_outliers(const json_t *fleet) {
    const char *heading = "Slow against their model, slowest first";
    EACH_IN (outlier, fleet, "outliers") {
        start_item(&heading);
        print_item(outlier, text_at(outlier, "gpu"), outlier, YELLOW, "outlier");
        print_field("Why", "%s", text_at(outlier, "message"));
    }
}

static void print_unreachable(const json_t *fleet) {
    const char *heading = "No answer";
    EACH_IN (source, fleet, "unreachable") {
        start_item(&heading);
        print_words(BOLD, 0, "%s: ", text_at(source, "source"));
        print_words(PLAIN, 2, "%s", text_at(source, "error"));
        end_line();
    }
}

static void print_suspects_heading(const json_t *fleet) {
    int64_t gpus = 0;
    size_t nodes = 0;
    EACH_IN (node, fleet, "nodes") {
        gpus += max64(count_at(node, "job_gpus"), 0);
        nodes += count_at(node, "job_gpus") > 0;
    }
    const char *owner = text_at(fleet, "owner");
    const bool any = length_at(fleet, "suspects") > 0;
    end_line();
    if (!*owner)
        print_paragraph(BOLD, any ? "GPUs that had trouble in that time, worst first"
                                  : "No history that was read shows trouble in that time.");
    else if (gpus == 0)
        print_paragraph(BOLD, "No history that was read has a hold by %s.", owner);
    else
        print_paragraph(BOLD, "%s had %s on %s. %s", owner, phrase_plural((size_t)gpus, "GPU").text,
                        phrase_plural(nodes, "node").text,
                        any ? "Suspects, most likely first:" : "Nothing speaks against any.");
}

static void print_suspects(const json_t *fleet) {
    print_suspects_heading(fleet);
    EACH_IN (suspect, fleet, "suspects") {
        print_words(BOLD, 0, "%zu. ", suspect_at + 1);
        print_item(suspect, text_at(suspect, "gpu"), suspect, YELLOW, text_at(suspect, "sign"));
        print_field("Why", "%s", text_at(suspect, "message"));
        if (*text_at(suspect, "time"))
            print_field("When", "%s UTC", phrase_time(text_at(suspect, "time")).text);
    }
    const char *heading = "Histories that could not be read in full";
    EACH_IN (node, fleet, "nodes") {
        if (!*text_at(node, "history_error"))
            continue;
        start_item(&heading);
        print_words(BOLD, 0, "%s: ", text_at(node, "source"));
        print_words(PLAIN, 2, "%s", text_at(node, "history_error"));
        end_line();
    }
}

void view_fleet(const json_t *fleet) {
    print_headline(fleet);
    if (json_object_get(fleet, "suspects"))
        print_suspects(fleet);
    print_state(fleet, STATE_FAILED, "Failed");
    print_state(fleet, STATE_UNKNOWN, "Unknown");
    print_state(fleet, STATE_DEGRADED, "Degraded");
    print_outliers(fleet);
    print_unreachable(fleet);
    print_state(fleet, STATE_UNTESTED, "Untested");
}
