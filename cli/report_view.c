#include "cli/report_view.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "cli/burn_view.h"
#include "cli/history_view.h"
#include "cli/view.h"
#include "monitor/clock.h"

enum { MOST_ROUNDS_PRINTED = 10 };

static void print_heading(const char *heading) {
    end_line();
    print_paragraph(BOLD, "%s", heading);
}

static void print_identity(const json_t *gpu) {
    static const struct {
        const char *label, *key;
        bool always; // if it is unknown, print "not reported", since a vendor will ask
    } fields[] = {
        {"Model", "model", true},      {"Serial", "serial", true},
        {"Part", "part_number", true}, {"UUID", "uuid", true},
        {"Card", "card", false},       {"Partition", "partition", false},
        {"Hive", "hive", false},       {"Device", "device", false},
        {"Arch", "arch", false},       {"Firmware", "firmware", true},
        {"Driver", "driver", true},    {"Runtime", "runtime", true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        const char *text = text_at(gpu, fields[i].key);
        print_field(fields[i].label, "%s", *text || !fields[i].always ? text : "not reported");
    }
    if (count_at(gpu, "units") > 0)
        print_field("Units", "%s, of %s lanes", phrase_count(count_at(gpu, "units")).text,
                    phrase_count(count_at(gpu, "warp_size")).text);
}

static void print_absence(const json_t *gpu) {
    print_heading("Verdict");
    print_field("State", "none, since this card is no longer in the node");
    if (*text_at(gpu, "last_round"))
        print_field("Last seen", "%s UTC", phrase_time(text_at(gpu, "last_round")).text);
}

static void print_verdict(const json_t *gpu) {
    const json_t *evidence = json_object_get(gpu, "evidence");
    print_heading("Verdict");
    print_field("State", "%s (%s) since %s UTC", text_at(gpu, "state"), text_at(gpu, "reason"),
                phrase_time(text_at(gpu, "since")).text);
    print_field("Why", "%s", text_at(gpu, "message"));
    print_field("Action", "%s", text_at(gpu, "action"));
    if (*text_at(gpu, "last_pass"))
        print_field("Last pass", "%s UTC", phrase_time(text_at(gpu, "last_pass")).text);
    EACH_IN (finding, gpu, "findings") {
        print_field("Finding", "%s since %s UTC: %s", text_at(finding, "kind"),
                    phrase_time(text_at(finding, "since")).text, text_at(finding, "message"));
        view_finding_end(finding);
    }
    print_field("Probe", "%s", text_at(evidence, "probe"));
    print_field("Place", "%s", text_at(evidence, "place"));
    view_evidence(evidence);
    EACH_IN (step, gpu, "advice")
        view_advice_step(step, step_at == 0);
}

static void print_telemetry(const json_t *gpu) {
    static const char *const readings[] = {
#define X(name, help) #name,
        TELEMETRY_READINGS(X)
#undef X
    };
    const json_t *telemetry = json_object_get(gpu, "telemetry");
    const json_t *stored = json_object_get(json_object_get(gpu, "history"), "counts");
    char unread[4 * MESSAGE_SIZE] = "";
    print_heading("Counters");
    for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
        const double value = real_at(telemetry, readings[i]);
        if (isnan(value) && count_at(stored, readings[i]) == UNKNOWN) {
            TEXT_APPEND(unread, "%s%s", *unread ? ", " : "not reported: ", readings[i]);
            continue;
        }
        print_cell(PLAIN, 35, "  %s", readings[i]);
        if (isnan(value))
            print_cell(PLAIN, 0, "%" PRId64 " when last read", count_at(stored, readings[i]));
        else
            print_cell(PLAIN, 0, "%.15g", value);
        end_line();
    }
    if (*unread) {
        print_words(FAINT, 2, "%s", unread);
        end_line();
    }
    EACH_IN (event, telemetry, "events")
        print_field("Logged", "%s (%s), %s: %s", text_at(event, "name"), text_at(event, "severity"),
                    phrase_plural((size_t)count_at(event, "count"), "time").text,
                    text_at(event, "text"));
}

// A vendor has no use for routine items, such as holds and the daemon's restarts.
static void print_timeline(const json_t *history) {
    EACH_IN (item, history, "timeline") {
        if (text_is(item, "importance", "routine"))
            continue;
        struct item_text text;
        describe_timeline_item(item, &text);
        print_field(text_at(item, "event"), "%s UTC, %s%s", phrase_time(text_at(item, "time")).text,
                    text.summary, *text_at(item, "gpu") ? "" : ", of the whole node");
        print_field("", "%s", text.detail);
        view_evidence(json_object_get(item, "evidence"));
    }
}

static void print_history(const json_t *history) {
    const size_t failed = length_at(history, "failed_rounds");
    print_heading("History, newest first");
    if (*text_at(history, "error")) {
        print_field("Unread", "%s", text_at(history, "error"));
        return;
    }
    print_timeline(history);
    print_field("Rounds", "%" PRId64 " passed and %zu did not%s",
                count_at(history, "passed_rounds"), failed,
                flag_at(history, "truncated") ? "; older entries are left out" : "");
    for (size_t i = 0; i < failed && i < MOST_ROUNDS_PRINTED; i++) {
        const json_t *round = json_array_get(json_object_get(history, "failed_rounds"), i);
        char detail[MESSAGE_SIZE];
        describe_round(round, detail);
        print_field(text_at(round, "outcome"), "%s UTC, %s round, seed %" PRId64,
                    phrase_time(text_at(round, "time")).text, text_at(round, "level"),
                    count_at(round, "seed"));
        print_field("", "%s", detail);
    }
    if (failed > MOST_ROUNDS_PRINTED)
        print_field("", "and %zu more, which --json includes", failed - MOST_ROUNDS_PRINTED);
}

static void print_machine(const json_t *report) {
    const json_t *machine = json_object_get(report, "machine");
    print_field("Machine", "%s%s%s", text_at(machine, "vendor"),
                *text_at(machine, "vendor") ? " " : "", text_at(machine, "model"));
    const char *no_serial = geteuid() == 0 ? "not reported" : "not known; only root can read it";
    print_field("Serial", "%s",
                *text_at(machine, "serial") ? text_at(machine, "serial") : no_serial);
    print_field("Kernel", "%s", text_at(report, "kernel"));
}

void view_report(const json_t *report) {
    print_paragraph(BOLD, "gpuvet report on %s", text_at(report, "host"));
    view_simulated(report);
    print_field("Time", "%s UTC", phrase_time(text_at(report, "time")).text);
    print_field("gpuvet", "%s", text_at(report, "version"));
    // A saved status has neither the machine nor a history.
    if (json_object_get(report, "machine"))
        print_machine(report);
    // Cards that have gone come last. If there are only those, the verdict is about other cards.
    if (!flag_at(json_array_get(json_object_get(report, "gpus"), 0), "gone")) {
        print_field("Verdict", "%s (%s)", text_at(report, "state"), text_at(report, "reason"));
        print_field("Why", "%s", text_at(report, "message"));
        view_node_advice(report);
    }
    view_problems(report);
    EACH_IN (gpu, report, "gpus") {
        end_line();
        print_paragraph(BOLD, "==== GPU %s ====", text_at(gpu, "id"));
        print_identity(gpu);
        if (flag_at(gpu, "gone"))
            print_absence(gpu);
        else
            print_verdict(gpu);
        print_telemetry(gpu);
        if (json_is_object(json_object_get(gpu, "burn"))) {
            print_heading("Burn");
            view_burn_of_gpu(report, gpu);
        }
        if (json_object_get(gpu, "history"))
            print_history(json_object_get(gpu, "history"));
        view_probes(gpu);
    }
}
