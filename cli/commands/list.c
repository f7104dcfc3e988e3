#include "cli/commands.h"
#include "cli/local.h"
#include "cli/view.h"

enum { INDEX_WIDTH = 3, DETAIL_COLUMN = INDEX_WIDTH + 2 };

static void print_details(const json_t *gpu) {
    static const char *const keys[] = {"uuid", "device", "partition"};
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (!*text_at(gpu, keys[i]))
            continue;
        print_words(FAINT, DETAIL_COLUMN, "%s%s", separator, text_at(gpu, keys[i]));
        separator = "  ";
    }
    if (*separator)
        end_line();
}

static void print_gpu(const json_t *gpu, const json_t *previous) {
    const bool idle = text_is(gpu, "access", "idle");
    print_cell(PLAIN, INDEX_WIDTH, "%s", phrase_count(count_at(gpu, "index")).text);
    print_cell(BOLD, ID_WIDTH, "%s", text_at(gpu, "id"));
    print_cell(PLAIN, 25, "%s", text_at(gpu, "model"));
    print_cell(PLAIN, 7, "%s", text_at(gpu, "arch"));
    print_cell(PLAIN, -5, "%s", phrase_count(count_at(gpu, "units")).text);
    print_cell(idle ? GREEN : YELLOW, 0, "%s", text_at(gpu, "access"));
    end_line();
    print_details(gpu);

    const char *message = text_at(gpu, "access_message");
    if (*message && !text_is(previous, "access_message", message)) {
        print_words(PLAIN, DETAIL_COLUMN, "%s", message);
        end_line();
    }
}

static void print_list(const json_t *status) {
    const size_t count = length_at(status, "gpus");
    print_paragraph(BOLD, "%s: %s", text_at(status, "host"), phrase_plural(count, "GPU").text);
    view_simulated(status);
    view_problems(status);
    if (count == 0) {
        print_paragraph(PLAIN, "`gpuvet doctor` says what is missing.");
        return;
    }
    end_line();
    print_cell(FAINT, 0, "%-5s%-15s%-27s%-9s%5s  %s", "#", "GPU", "MODEL", "ARCH", "UNITS",
               "ACCESS");
    end_line();
    const json_t *previous = NULL;
    EACH_IN (gpu, status, "gpus") {
        print_gpu(gpu, previous);
        previous = gpu;
    }
}

static int list(const struct options *options, const struct settings *settings) {
    json_auto_t *status = NULL;
    const int failure = local_run(options, settings, ONESHOT_LIST, &status);
    if (failure)
        return failure;

    if (GIVEN(options, JSON))
        print_json(status);
    else
        print_list(status);
    const bool blind = length_at(status, "gpus") == 0 && length_at(status, "problems") > 0;
    return blind ? state_exit_status(STATE_UNKNOWN) : EXIT_SUCCESS;
}

const struct command list_command = {
    .name = "list",
    .summary = "List the GPUs, without creating a context on any",
    .options = {WITH(GPU), WITH(JSON)},
    .run = list,
};
