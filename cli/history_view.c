#include "cli/history_view.h"

#include <inttypes.h>
#include <string.h>

#include "cli/view.h"
#include "monitor/clock.h"

enum { TIME_WIDTH = 19, WORD_WIDTH = 11, DETAIL_COLUMN = 4, TEXT_COLUMN = 49 };

struct table {
    const char *headings;
    struct phrase zone; // the time zone named in the headings that were printed last
};

#define WITH_ZONE "%F %T %Z"

static struct phrase local_time(const json_t *entry, const char *key) {
    return phrase_local_time(text_at(entry, key), "%F %T");
}

// Prints the time and the GPU. The headings name the time zone, so they are repeated if it changes.
static void start_row(struct table *table, const json_t *entry, int64_t gpus) {
    const struct phrase zone = phrase_local_time(text_at(entry, "time"), "TIME (%Z)");
    if (strcmp(zone.text, table->zone.text) != 0) {
        table->zone = zone;
        end_line();
        print_cell(FAINT, 0, "%-*s  %-*s  %s", TIME_WIDTH, zone.text, ID_WIDTH, "GPU",
                   table->headings);
        end_line();
    }
    print_cell(PLAIN, TIME_WIDTH, "%s", local_time(entry, "time").text);
    if (gpus > 1)
        print_cell(PLAIN, ID_WIDTH, "%" PRId64 " GPUs", gpus);
    else
        print_cell(PLAIN, ID_WIDTH, "%s", *text_at(entry, "gpu") ? text_at(entry, "gpu") : "node");
}

static void end_row(const char *detail) {
    end_line();
    if (!*detail)
        return;
    print_words(FAINT, DETAIL_COLUMN, "%s", detail);
    end_line();
}

void describe_timeline_item(const json_t *item, struct item_text *text) {
    const char *subject = text_at(item, "subject"), *note = text_at(item, "note");
    const char *rest = *subject ? text_at(item, "message") : "";
    text->summary = *subject ? subject : text_at(item, "message");
    if (*rest && *note)
        TEXT_FORMAT(text->detail, "%s (%s)", rest, note);
    else
        TEXT_SET(text->detail, *rest ? rest : note);
}

void describe_round(const json_t *round, char text[MESSAGE_SIZE]) {
    const json_t *evidence = json_object_get(round, "evidence");
    if (*text_at(evidence, "actual"))
        describe_evidence(evidence, text);
    else
        text_format(text, MESSAGE_SIZE, "%s",
                    text_is(round, "outcome", "pass") ? "" : text_at(round, "message"));
}

static void print_timeline(const json_t *history) {
    struct table table = {.headings = "EVENT        ABOUT"};
    if (!json_object_get(history, "timeline"))
        print_paragraph(PLAIN,
                        "The running gpuvetd is older: restart it, or use --json for events.");
    EACH_IN (item, history, "timeline") {
        const char *state = text_at(item, "state");
        const enum colour colour = *state ? colour_of(state) : BOLD;
        struct item_text text;
        describe_timeline_item(item, &text);
        start_row(&table, item, text_is(item, "list", "events") ? count_at(item, "count") : 1);
        print_cell(text_is(item, "event", "closed") ? GREEN : colour, WORD_WIDTH, "%s",
                   text_at(item, "event"));
        print_words(PLAIN, TEXT_COLUMN, "%s", text.summary);
        end_row(text.detail);
        // Each list has its own limit, so one may end while the others go on.
        if (flag_at(item, "older_left_out"))
            print_paragraph(FAINT, "... any older %s are left out", text_at(item, "list"));
    }
}

// One GPU's consecutive skipped rounds, which share a row.
struct skipped_run {
    int64_t count;
    const json_t *oldest;
    bool causes_differ;
};

static struct skipped_run skipped_run_from(const json_t *rounds, size_t first) {
    const json_t *newest = json_array_get(rounds, first), *round;
    struct skipped_run run = {0};
    for (size_t i = first; (round = json_array_get(rounds, i)); i++) {
        if (!text_is(round, "gpu", text_at(newest, "gpu")))
            continue;
        if (!text_is(round, "outcome", "skipped"))
            break;
        run.count++;
        run.oldest = round;
        run.causes_differ |= !text_is(round, "message", text_at(newest, "message"));
    }
    return run;
}

static void print_rounds(const json_t *history) {
    struct table table = {.headings = "ROUND        LEVEL      TOOK"};
    json_auto_t *in_run = json_object(); // by GPU: whether its last round in the list was skipped
    EACH_IN (round, history, "rounds") {
        const char *gpu = text_at(round, "gpu"), *outcome = text_at(round, "outcome");
        const bool is_skipped = strcmp(outcome, "skipped") == 0;
        if (is_skipped && flag_at(in_run, gpu))
            continue;
        json_object_set_new(in_run, gpu, json_boolean(is_skipped));
        const struct skipped_run run =
            skipped_run_from(json_object_get(history, "rounds"), round_at);
        start_row(&table, round, 1);
        print_cell(colour_of(outcome), WORD_WIDTH, "%s", outcome);
        if (run.count > 1)
            print_cell(PLAIN, 0, "%" PRId64 " since %s", run.count,
                       local_time(run.oldest, "time").text);
        else
            print_cell(PLAIN, 5, "%s", text_at(round, "level"));
        if (!is_skipped)
            print_cell(PLAIN, -8, "%s", phrase_seconds(real_at(round, "seconds")).text);
        char detail[MESSAGE_SIZE];
        describe_round(round, detail);
        if (run.causes_differ)
            TEXT_APPEND(detail, ", and earlier for other causes");
        end_row(detail);
    }
}

// Prints the round before or after a hold. `edge` is the hold's start or end, and empty for none.
static void print_adjacent_round(const char *label, const json_t *round, const char *edge,
                                 const char *side, int64_t holds_between) {
    if (!json_is_object(round)) {
        print_field(label, "%s", *edge ? "no round is on record" : "it has not been released");
        return;
    }
    const int64_t distance = llabs(rfc3339_parse(text_at(round, "time")) - rfc3339_parse(edge));
    char detail[MESSAGE_SIZE], between[MESSAGE_SIZE] = "";
    describe_round(round, detail);
    if (holds_between > 0)
        TEXT_FORMAT(between, ", with %s between",
                    phrase_plural((size_t)holds_between, "other job").text);
    print_field(label, "%s in a %s round, %s %s%s%s%s", text_at(round, "outcome"),
                text_at(round, "level"), phrase_span(distance).text, side, between,
                *detail ? "; " : "", detail);
}

static void print_counts(const json_t *hold) {
    json_t *before = json_object_get(hold, "counts_before"), *count;
    const json_t *after = json_object_get(hold, "counts_after");
    char changes[2 * MESSAGE_SIZE] = "";
    const char *name;
    json_object_foreach (before, name, count) {
        const int64_t was = json_integer_value(count), is = count_at(after, name);
        if (was != is)
            TEXT_APPEND(changes, "%s%s went from %s to %s", *changes ? "; " : "", name,
                        phrase_count(was).text,
                        is == UNKNOWN ? "unreadable" : phrase_count(is).text);
    }
    const char *otherwise = json_object_size(before) > 0 ? "no count changed" : "not known";
    print_field("Errors", "%s", *changes ? changes : otherwise);
}

static void print_job_checks(const json_t *checks) {
    const json_t *evidence = json_object_get(checks, "evidence");
    if (count_at(checks, "total") <= 0)
        return;
    char text[2 * MESSAGE_SIZE], detail[MESSAGE_SIZE];
    TEXT_FORMAT(text, "%s by user", phrase_count(count_at(checks, "total")).text);
    EACH_IN (user, checks, "users")
        TEXT_APPEND(text, "%s %lld", user_at ? " and" : "", json_integer_value(user));
    TEXT_APPEND(text, ", %s wrong", phrase_count(count_at(checks, "wrong")).text);
    if (*text_at(checks, "last_pass"))
        TEXT_APPEND(text, "; the last pass was at %s",
                    phrase_local_time(text_at(checks, "last_pass"), WITH_ZONE).text);
    print_field("Checks", "%s", text);
    describe_evidence(evidence, detail);
    print_field("Wrong", "%s", json_is_object(evidence) ? detail : "");
}

static void print_hold(const json_t *hold) {
    end_line();
    print_paragraph(BOLD, "%s  %s", text_at(hold, "gpu"), text_at(hold, "uuid"));
    print_field("Held", "by %s", text_at(hold, "owner"));
    print_field("From", "%s%s%s", phrase_local_time(text_at(hold, "since"), WITH_ZONE).text,
                *text_at(hold, "until") ? " to " : "",
                *text_at(hold, "until") ? phrase_local_time(text_at(hold, "until"), WITH_ZONE).text
                                        : "");
    char others[4 * MESSAGE_SIZE] = "";
    EACH_IN (other, hold, "shared_with")
        TEXT_APPEND(others, "%s%s", other_at ? ", " : "with ", json_string_value(other));
    print_field("Shared", "%s", others);
    print_adjacent_round("Before", json_object_get(hold, "round_before"), text_at(hold, "since"),
                         "earlier", count_at(hold, "holds_before"));
    print_job_checks(json_object_get(hold, "job_checks"));
    print_adjacent_round("After", json_object_get(hold, "round_after"), text_at(hold, "until"),
                         "later", count_at(hold, "holds_after"));
    print_counts(hold);
}

static void print_window_bound(const json_t *history, const char *key, const char *word) {
    if (*text_at(history, key))
        print_words(PLAIN, 0, " %s %s", word,
                    phrase_local_time(text_at(history, key), WITH_ZONE).text);
}

// A night on a busy node is hundreds of lines. These counts say whether any are worth reading.
static void print_failure_counts(const json_t *history) {
    size_t failures = 0, opened = 0, wrong = 0;
    EACH_IN (event, history, "events")
        failures += text_is(event, "kind", "state") && state_of(event) == STATE_FAILED;
    EACH_IN (finding, history, "findings")
        opened += text_is(finding, "event", "opened");
    EACH_IN (round, history, "rounds")
        wrong += colour_of(text_at(round, "outcome")) == RED;
    print_paragraph(PLAIN, "Among them: %s, %s, %s, %s.",
                    phrase_plural(failures, "failed verdict").text,
                    phrase_plural(opened, "new finding").text,
                    phrase_plural(length_at(history, "driver_events"), "driver event").text,
                    phrase_plural(wrong, "bad round").text);
}

void view_history(const json_t *history, const struct history_query *query) {
    const size_t events = length_at(history, "events") + length_at(history, "findings") +
                          length_at(history, "driver_events") + length_at(history, "changes");
    print_words(BOLD, 0, "%s: ", text_at(history, "host"));
    if (*query->owner && length_at(history, "holds") == 0)
        print_words(PLAIN, 0, "no hold by \"%s\" is on record", query->owner);
    else
        print_words(PLAIN, 0, "%s and %s", phrase_plural(events, "event").text,
                    phrase_plural(length_at(history, "rounds"), "round").text);
    print_window_bound(history, "since", "from");
    print_window_bound(history, "until", "until");
    const bool has_entries = events + length_at(history, "rounds") > 0;
    print_paragraph(PLAIN, "%s", has_entries ? ", newest first" : "");
    if (has_entries)
        print_failure_counts(history);
    view_simulated(history);
    view_problems(history);
    if (flag_at(history, "truncated"))
        print_paragraph(PLAIN,
                        "There are older ones: choose with --since, --until, --limit or --gpu.");
    EACH_IN (hold, history, "holds")
        print_hold(hold);
    print_timeline(history);
    print_rounds(history);
}
