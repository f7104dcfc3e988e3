// A whole status document, for `run` and `status`.
#include <ctype.h>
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

static void print_row(const json_t *gpu, enum view view) {
    print_cell(PLAIN, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(colour_of(text_at(gpu, "state")), 8, "%s", text_at(gpu, "state"));
    const bool in_use = flag_at(gpu, "busy") && state_of(gpu) == STATE_HEALTHY;
    print_cell(PLAIN, 18, "%s%s", text_at(gpu, "reason"), in_use ? ", in use" : "");
    print_cell(PLAIN, 11, "%s",
               view == VIEW_VERDICT
                   ? phrase_age(text_at(gpu, "last_pass")).text
                   : phrase_seconds(real_at(json_object_get(gpu, "round"), "seconds")).text);
    print_cell(PLAIN, 0, "%s", text_at(gpu, "model"));
    end_line();
    EACH_IN (owner, gpu, "holds") {
        print_words(FAINT, ID_WIDTH + 2, "held by %s", json_string_value(owner) ?: "");
        end_line();
    }
}

static void print_table(const json_t *status, enum view view) {
    if (length_at(status, "gpus") == 0)
        return;
    end_line();
    print_cell(FAINT, 0, "%-*s  %-10s%-20s%-13s%s", ID_WIDTH, "GPU", "STATE", "REASON",
               view == VIEW_VERDICT ? "LAST PASS" : "ROUND", "MODEL");
    end_line();
    EACH_IN (gpu, status, "gpus")
        print_row(gpu, view);
}

static const char *advice_for(enum action action, enum view view) {
    const bool by_hand = view != VIEW_VERDICT;
    switch (action) {
    case ACTION_NONE:
        break;
    case ACTION_WATCH:
        if (view == VIEW_BURN)
            return "Mend the cause, and burn the node again before you accept it.";
        return by_hand ? "Run it again; a fault that comes back is real."
                       : "Keep the GPU in service, and watch `gpuvet history`.";
    case ACTION_RESET:
        return by_hand ? "Reset the GPU with the vendor's smi tool, and run this again."
                       : "Drain the node, and reset the GPU with the vendor's smi tool.";
    case ACTION_REBOOT:
        return by_hand ? "Reboot the node, and run this again." : "Drain the node and reboot it.";
    case ACTION_REPLACE:
        return by_hand ? "Take the GPU out of service, and send this output to its vendor."
                       : "Drain the node, and send `gpuvet report` to the vendor.";
    case ACTION_CHECK_SOFTWARE:
        return "Suspect the software before the GPU: see `gpuvet doctor`.";
    }
    return "";
}

static bool has_finding(const json_t *gpu, enum finding_kind kind) {
    EACH_IN (finding, gpu, "findings")
        if (text_is(finding, "kind", name_of(&finding_kind_names, (int)kind)))
            return true;
    return false;
}

static bool waits_for_clear(const json_t *gpu) {
    EACH_IN (finding, gpu, "findings") {
        const int kind = name_find(&finding_kind_names, text_at(finding, "kind"));
        if (state_of(finding) == STATE_FAILED && kind >= 0 && kind != FINDING_MISSING &&
            !kind_is_closed_by((enum finding_kind)kind, CLOSE_DRIVER_RECOVERED))
            return true;
    }
    return false;
}

static void print_advice(const json_t *gpu, enum view view) {
    const int action = name_find(&verdict_action_names, text_at(gpu, "action"));
    const char *id = text_at(gpu, "id");
    if (flag_at(gpu, "owes_round"))
        print_field("Next", "Let that round run, or waive it with `gpuvet clear --force --gpu %s`.",
                    id);
    else if (action == ACTION_WATCH && state_of(gpu) == STATE_FAILED)
        print_field("Next", "Keep jobs off the GPU, and mend what was found.");
    else if (has_finding(gpu, FINDING_INTERMITTENT) &&
             *text_at(json_object_get(gpu, "evidence"), "actual") && action == ACTION_WATCH)
        print_field("Next", "If it stays so, burn the GPU in: `gpuvet burn --gpu %s`.", id);
    else if (action >= 0)
        print_field("Next", "%s", advice_for((enum action)action, view));
    if (view == VIEW_VERDICT && waits_for_clear(gpu) && action != ACTION_REBOOT)
        print_field("Then", "`gpuvet clear --gpu %s` has it probed again.", id);
}

// Those that `message` leaves out, since they are milder or ignored.
static void print_other_findings(const char *label, const json_t *subject) {
    EACH_IN (finding, subject, "findings")
        if (!strstr(text_at(subject, "message"), text_at(finding, "message")))
            print_field(label, "%s: %s", text_at(finding, "kind"), text_at(finding, "message"));
}

static void print_failed_probes(const json_t *gpu) {
    char names[MESSAGE_SIZE] = "";
    EACH_IN (probe, json_object_get(gpu, "round"), "probes") {
        const size_t used = strlen(names);
        if (colour_of(text_at(probe, "result")) == RED)
            text_format(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                        text_at(probe, "name"));
    }
    print_field("Probes", "%s", names);
}

// GPUs that tell the same story, as all do when the driver is away, share one telling.
static bool same_story(const json_t *gpu, const json_t *other) {
    return state_of(gpu) == state_of(other) && text_is(gpu, "reason", text_at(other, "reason")) &&
           text_is(gpu, "message", text_at(other, "message")) &&
           (gpu == other || (length_at(gpu, "findings") == length_at(other, "findings") &&
                             !json_is_object(json_object_get(gpu, "evidence")) &&
                             !json_is_object(json_object_get(other, "evidence"))));
}

static void print_story(const json_t *status, const json_t *gpu, enum view view) {
    size_t alike = 0;
    EACH_IN (other, status, "gpus")
        if (same_story(gpu, other) && alike++ == 0 && other != gpu)
            return;

    end_line();
    print_words(BOLD, 0, "%s", text_at(gpu, "id"));
    if (alike > 1)
        print_words(BOLD, 0, " and %zu more", alike - 1);
    print_words(colour_of(text_at(gpu, "state")), 2, " %s", text_at(gpu, "state"));
    if (view == VIEW_VERDICT && *text_at(gpu, "since"))
        print_words(PLAIN, 2, " since %s UTC", phrase_time(text_at(gpu, "since")).text);
    end_line();
    print_field("Why", "%s", text_at(gpu, "message"));
    print_other_findings("Also", gpu);
    print_failed_probes(gpu);
    view_evidence(json_object_get(gpu, "evidence"));
    print_advice(gpu, view);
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
}

void view_stories(const json_t *status, enum view view) {
    for (int state = STATE_FAILED; state <= STATE_HEALTHY; state++)
        EACH_IN (gpu, status, "gpus")
            if ((int)state_of(gpu) == state &&
                (state < STATE_HEALTHY || length_at(gpu, "findings") > 0))
                print_story(status, gpu, view);
}

void view_status(const json_t *status, enum view view, bool with_probes) {
    view_headline(status);
    print_table(status, view);
    EACH_IN (gpu, status, "gpus")
        if (with_probes)
            view_probes(gpu);
    view_stories(status, view);
}
