#include "cli/burn_live.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "monitor/phrase.h"

#define REDRAW_INTERVAL (250 * MILLISECOND)
// A longer gap between two drawings means that we were suspended. The shell has then written below
// the view, so it cannot be redrawn in place.
#define LONGEST_PAUSE (5 * SECOND)
#define ROW "%-12s  %-15s  %10s  %6s  %5s  %7s"

enum { LINES_AROUND_ROWS = 4 };

void live_view_erase(struct live_view *view) {
    if (view->lines > 0)
        fprintf(stderr, "\r\033[%dA\033[J", view->lines);
    view->lines = 0;
}

// Cuts the line to `width` at a gap between columns: a wrapped line would shift the next drawing,
// and half a number would mislead.
PRINTF_LIKE(3, 4) static void put_line(struct live_view *view, int width, const char *format, ...) {
    char text[COLUMNS + 1];
    TEXT_FORMAT_VARARGS(text, sizeof text, format);
    int length = (int)strlen(text);
    while (length > 0 &&
           (length >= width || (text[length] && strncmp(text + length, "  ", 2) != 0)))
        length--;
    fprintf(stderr, "%.*s\033[K\n", length, text);
    view->lines++;
}

static const char *phase_of(const struct burn_state *state, const struct gpu *gpu) {
    const enum reason reason = gpu->published.verdict.reason;
    if (!state || state->stage == STAGE_ABANDONED || reason_state(reason) == STATE_FAILED)
        return name_of(&verdict_reason_names, (int)reason);
    if (state->stage == STAGE_BURNING)
        return name_of(&burn_phase_names, (int)state->stats.latest.phase);
    return state->stage == STAGE_TESTING_LINKS ? "links" : "done";
}

static void put_row(struct live_view *view, int width, const struct burn *burn,
                    const struct gpu *gpu) {
    const struct burn_state *state = burn_state_find(burn, gpu->identity.id);
    const struct readings *readings = &gpu->presence.telemetry.readings;
    const struct sample *sample =
        state && state->stage == STAGE_BURNING ? &state->stats.latest : NULL;
    const struct phrase rate =
        sample && sample->phase == BURN_MEMORY
            ? phrase_amount(sample->bytes_per_second, "B/s")
            : phrase_amount(sample ? sample->operations_per_second : NAN, "op/s");
    const double results =
        state ? (double)burn_totals(&state->stats.progress).results_checked : NAN;
    put_line(view, width, ROW, gpu->identity.id, phase_of(state, gpu), rate.text,
             phrase_amount(readings->power_watts, "W").text,
             phrase_amount(readings->temperature_celsius, "C").text,
             phrase_amount(results, "").text);
}

static double seconds_left(const struct burn *burn) {
    double least_done = NAN;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_BURNING)
            least_done = fmin(least_done, burn_totals(&state->stats.progress).seconds);
    return in_seconds(burn->options.duration) - least_done;
}

void live_view_draw(void *context, const struct burn *burn) {
    struct live_view *view = context;
    const int64_t now = moment_now(0).steady;
    if (now - view->drawn_at < REDRAW_INTERVAL || burn->state_count == 0)
        return;
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    const bool in_background = foreground >= 0 && foreground != getpgrp();
    if (in_background || now - view->drawn_at > LONGEST_PAUSE)
        view->lines = 0;
    view->drawn_at = now;
    if (in_background)
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const int width = size.ws_col ?: COLUMNS, room = (size.ws_row ?: 24) - LINES_AROUND_ROWS;

    if (view->lines > 0)
        fprintf(stderr, "\r\033[%dA", view->lines);
    view->lines = 0;
    const double left = seconds_left(burn);
    put_line(view, width, "Burning: %s%s.  Ctrl-C stops it, which is no pass.",
             isnan(left) ? "the links are left" : phrase_clock(left).text,
             isnan(left) ? "" : " left");
    put_line(view, width, ROW, "GPU", "PHASE", "RATE", "POWER", "TEMP", "CHECKED");
    int rows = 0, failed_unseen = 0;
    FOR_EACH_GPU (gpu, burn->node) {
        if (!gpu_is_watched(burn->node, gpu))
            continue;
        if (rows++ < room)
            put_row(view, width, burn, gpu);
        else
            failed_unseen += reason_state(gpu->published.verdict.reason) == STATE_FAILED;
    }
    if (rows > room)
        put_line(view, width, "and %d more, of which %d failed", rows - room, failed_unseen);
    fputs("\033[J", stderr);
}
