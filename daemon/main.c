#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <sysexits.h>

#include "common/log.h"
#include "daemon/daemon.h"
#include "daemon/hook.h"

enum task { TASK_SERVE, TASK_CHECK_CONFIG, TASK_HELP, TASK_VERSION, TASK_REFUSE };

static const char usage[] =
    "Usage: gpuvetd [OPTION]...\n"
    "Probe this node's GPUs on a schedule, and serve the verdict over HTTP.\n"
    "\n"
    "  --config FILE            read settings from FILE, not " DEFAULT_SETTINGS_FILE "\n"
    "  --set SECTION.KEY=VALUE  override one setting; may be repeated\n"
    "  --check-config           only check the settings\n"
    "  --help                   show this help\n"
    "  --version                show the version\n"
    "\n"
    "It stays in the foreground. SIGHUP reloads the settings, and SIGTERM stops it.\n";

static enum task refuse_argument(const char *argument, const char *why) {
    log_error("%s %s; see `gpuvetd --help`", argument, why);
    return TASK_REFUSE;
}

static enum task parse_arguments(int count, char **arguments, struct settings_source *source) {
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'}, {"set", required_argument, NULL, 's'},
        {"check-config", no_argument, NULL, 'k'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},      {0},
    };
    enum task task = TASK_SERVE;
    for (int at = optind, option;
         (option = getopt_long(count, arguments, "+:h", options, NULL)) >= 0; at = optind) {
        if (option == 'h' || option == 'V')
            return option == 'h' ? TASK_HELP : TASK_VERSION;
        if (option == ':' || option == '?')
            return refuse_argument(arguments[at],
                                   option == ':' ? "needs a value" : "is not an option");
        if (option == 's' && source->override_count == MAX_OVERRIDES)
            return refuse_argument("--set", "is given too often, so put some settings in a file");
        if (option == 's')
            source->overrides[source->override_count++] = optarg;
        else if (option == 'c')
            source->file = optarg;
        else
            task = TASK_CHECK_CONFIG;
    }
    return optind < count ? refuse_argument(arguments[optind], "is not an option") : task;
}

int main(int count, char **arguments) {
    struct settings_source source = {0};
    const enum task task = parse_arguments(count, arguments, &source);
    if (task == TASK_REFUSE)
        return EX_USAGE;
    if (task == TASK_HELP || task == TASK_VERSION) {
        fputs(task == TASK_HELP ? usage : "gpuvetd " GPUVET_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }

    struct settings settings;
    char error[SETTINGS_ERROR_SIZE];
    if (settings_load(&source, &settings, error) < 0) {
        log_error("%s", error);
        return EX_USAGE;
    }
    FOR_EACH_WARNING (warning, &settings)
        log_warning("%s", warning);
    if (task == TASK_CHECK_CONFIG) {
        char message[HOOK_PROBLEM_SIZE];
        if (hook_check_program(&settings, message) < 0)
            log_warning("%s", message);
        puts("the settings are valid");
        return EXIT_SUCCESS;
    }
    // Fix the size above which malloc uses mmap. Otherwise glibc raises it after one large history
    // query, and then never returns such memory to the system.
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    return daemon_run(&source, &settings) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
