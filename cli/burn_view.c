#include "cli/burn_view.h"

#include <math.h>
#include <string.h>

#include "cli/view.h"

enum { PLOT_WIDTH = 8, MOST_ROWS = 8, MOST_BAD_LINKS = 4 };

static const json_t *burn_of(const json_t *gpu) {
    return json_object_get(gpu, "burn");
}

static double rate_of(const json_t *gpu, const char *name) {
    return real_at(json_object_get(burn_of(gpu), "rates"), name);
}

// The highest `key` among the samples from `first` up to, but not including, `end`.
static double peak_among(const json_t *gpu, const char *key, size_t first, size_t end) {
    double peak = NAN;
    for (size_t i = first; i < end; i++)
        peak =
            fmax(peak, real_at(json_array_get(json_object_get(burn_of(gpu), "samples"), i), key));
    return peak;
}

static double peak_of(const json_t *gpu, const char *key) {
    return peak_among(gpu, key, 0, length_at(burn_of(gpu), "samples"));
}

// Each bar is the peak of a run of samples. All GPUs share a scale, so that an outlier stands out.
static void print_plot(const json_t *status, const json_t *gpu, const char *key, const char *unit,
                       int width) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double top = 0;
    EACH_IN (other, status, "gpus")
        top = fmax(top, peak_of(other, key));
    const size_t count = length_at(burn_of(gpu), "samples");
    const size_t columns = count < PLOT_WIDTH ? count : PLOT_WIDTH, last = ARRAY_SIZE(bars) - 1;
    char plot[4 * PLOT_WIDTH] = "";
    for (size_t i = 0; i < columns && top > 0; i++) {
        const double peak = peak_among(gpu, key, i * count / columns, (i + 1) * count / columns);
        TEXT_APPEND(plot, "%s", peak >= 0 ? bars[lround(peak / top * (double)last)] : " ");
    }
    print_cell(PLAIN, -(PLOT_WIDTH + 1 + width), "%s %*s", plot, width,
               phrase_amount(peak_of(gpu, key), unit).text);
}

static void print_plots(const json_t *status, const json_t *gpu) {
    print_cell(colour_of(text_at(gpu, "state")), 8, "%s", text_at(gpu, "state"));
    print_plot(status, gpu, "power_watts", "W", 7);
    print_plot(status, gpu, "temperature_celsius", "C", 5);
    print_plot(status, gpu, "operations_per_second", "op/s", 10);
}

static void print_figures(const json_t *status, const json_t *gpu) {
    (void)status;
    const json_t *burn = burn_of(gpu);
    print_cell(PLAIN, -8, "%s", phrase_amount(real_at(burn, "results_checked"), "").text);
    print_cell(PLAIN, -8, "%s", phrase_amount(real_at(burn, "memory_tested_bytes"), "B").text);
    print_cell(PLAIN, -9, "%s", phrase_amount(rate_of(gpu, "memory"), "B/s").text);
    print_cell(PLAIN, -9, "%s", phrase_amount(rate_of(gpu, "to_device"), "B/s").text);
    print_cell(PLAIN, -9, "%s", phrase_amount(rate_of(gpu, "to_host"), "B/s").text);
    print_cell(count_at(burn, "corrected_errors") > 0 ? YELLOW : PLAIN, -9, "%s",
               phrase_count(count_at(burn, "corrected_errors")).text);
}

static bool gpu_needs_attention(const json_t *gpu) {
    return state_of(gpu) != STATE_HEALTHY || count_at(burn_of(gpu), "corrected_errors") > 0;
}

// Every GPU that needs attention gets a row, and the others fill what is left of MOST_ROWS.
static void print_rows(const json_t *status, void (*print)(const json_t *, const json_t *)) {
    int spare = MOST_ROWS, left_out = 0;
    EACH_IN (gpu, status, "gpus")
        spare -= gpu_needs_attention(gpu);
    EACH_IN (gpu, status, "gpus") {
        if (!gpu_needs_attention(gpu) && spare-- <= 0) {
            left_out++;
            continue;
        }
        print_cell(PLAIN, ID_WIDTH, "%s", text_at(gpu, "id"));
        print(status, gpu);
        end_line();
    }
    if (left_out > 0 && print == print_figures)
        print_paragraph(FAINT, "and %d more, all healthy; --json has each", left_out);
}

static void print_conditions(const json_t *status, const char *expected) {
    const json_t *first = json_array_get(json_object_get(status, "gpus"), 0);
    double seconds = 0;
    bool alike = true;
    EACH_IN (gpu, status, "gpus") {
        seconds = fmax(seconds, real_at(burn_of(gpu), "seconds"));
        alike &= text_is(gpu, "model", text_at(first, "model"));
    }
    const double limit = real_at(json_object_get(first, "telemetry"), "power_limit_watts");
    print_paragraph(PLAIN, "Burned for %s until %s UTC%s%s: %s%s%s%s, driver %s, gpuvet %s.",
                    phrase_clock(seconds).text, phrase_time(text_at(status, "time")).text,
                    expected ? ", and held to " : "", expected ?: "", text_at(first, "model"),
                    limit > 0 ? " at up to " : "", limit > 0 ? phrase_amount(limit, "W").text : "",
                    alike ? "" : " and others", text_at(first, "driver"),
                    text_at(status, "version"));
    EACH_IN (gpu, status, "gpus")
        if (*text_at(burn_of(gpu), "planted"))
            print_paragraph(MAGENTA, "PLANTED: one bit was flipped on purpose in %s, at %s.",
                            text_at(gpu, "id"), text_at(burn_of(gpu), "planted"));
}

// Counts both directions between each pair of GPUs that reached the test of links.
static size_t count_possible_links(const json_t *status) {
    size_t gpus = 0;
    EACH_IN (gpu, status, "gpus")
        gpus += rate_of(gpu, "copy") > 0;
    return gpus * (gpus - 1);
}

static void print_links(const json_t *status) {
    double least = NAN, most = NAN;
    const size_t tried = length_at(status, "links"), possible = count_possible_links(status);
    size_t passed = 0, bad = 0;
    EACH_IN (link, status, "links") {
        if (!text_is(link, "result", "pass"))
            continue;
        passed++;
        least = fmin(least, real_at(link, "bytes_per_second"));
        most = fmax(most, real_at(link, "bytes_per_second"));
    }
    if (tried == 0) {
        print_paragraph(PLAIN, "Links: none was tried between two GPUs.");
        return;
    }
    print_words(PLAIN, 0, "Links: %zu of %zu passed", passed, tried);
    if (passed > 0)
        print_words(PLAIN, 2, ", at %s to %s", phrase_amount(least, "B/s").text,
                    phrase_amount(most, "B/s").text);
    if (tried < possible)
        print_words(YELLOW, 2, "; %zu more could not be tried", possible - tried);
    EACH_IN (link, status, "links")
        if (!text_is(link, "result", "pass") && bad++ < MOST_BAD_LINKS)
            print_words(PLAIN, 2, "; %s to %s: %s", text_at(link, "from"), text_at(link, "to"),
                        text_at(link, "result"));
    print_paragraph(PLAIN, "%s", bad > MOST_BAD_LINKS ? "; --json has the rest." : ".");
}

static void print_remarks(const json_t *status, const char *key, const char *label) {
    EACH_IN (remark, status, key) {
        print_words(YELLOW, 0, "%s: ", label);
        print_words(PLAIN, 2, "%s", text_at(remark, "message"));
        EACH_IN (id, remark, "gpus")
            if (length_at(remark, "gpus") < length_at(status, "gpus"))
                print_words(PLAIN, 2, "%s%s", id_at == 0 ? ", for " : ", ",
                            json_string_value(id) ?: "");
        print_paragraph(PLAIN, ".");
    }
}

void view_burn(const json_t *status, const char *expected) {
    view_headline(status);
    if (length_at(status, "gpus") == 0)
        return;
    print_conditions(status, expected);
    print_cell(FAINT, 0, "%-13s  %-8s  %16s  %14s  %19s", "GPU", "STATE", "POWER, PEAK",
               "TEMPERATURE", "RATE");
    end_line();
    print_rows(status, print_plots);
    print_cell(FAINT, 0, "%-13s  %8s  %8s  %9s  %9s  %9s  %9s", "GPU", "CHECKED", "MEMORY", "AT",
               "TO GPU", "TO HOST", "ECC FIXED");
    end_line();
    print_rows(status, print_figures);
    print_links(status);
    print_remarks(status, "differences", "Differs");
    print_remarks(status, "not_compared", "Not compared");
    view_troubles(status, SOURCE_LOCAL);
}

void view_burn_of_gpu(const json_t *status, const json_t *gpu) {
    const json_t *burn = burn_of(gpu);
    print_field("Length", "%s, %s", phrase_clock(real_at(burn, "seconds")).text,
                flag_at(burn, "complete") ? "to its end" : "ended early");
    print_field("Checked", "%s results, and %s of memory",
                phrase_count(count_at(burn, "results_checked")).text,
                phrase_amount(real_at(burn, "memory_tested_bytes"), "B").text);
    print_field("Peak", "power %s, temperature %s, memory temperature %s",
                phrase_amount(peak_of(gpu, "power_watts"), "W").text,
                phrase_amount(peak_of(gpu, "temperature_celsius"), "C").text,
                phrase_amount(peak_of(gpu, "memory_temperature_celsius"), "C").text);
    if (*text_at(burn, "planted"))
        print_field("PLANTED", "one bit was flipped on purpose, at %s", text_at(burn, "planted"));
    EACH_IN (link, status, "links")
        if (!text_is(link, "result", "pass") &&
            (text_is(link, "from", text_at(gpu, "id")) || text_is(link, "to", text_at(gpu, "id"))))
            print_field("Link", "%s to %s: %s", text_at(link, "from"), text_at(link, "to"),
                        text_at(link, "result"));
}
