#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#include "cli/commands.h"
#include "common/log.h"

static int command_run(const struct command *command, const struct options *options) {
    if (command->run_without_settings)
        return command->run_without_settings(options);

    struct settings settings;
    char error[SETTINGS_ERROR_SIZE];
    if (settings_load(&options->source, &settings, error) < 0) {
        log_error("%s", error);
        return EX_USAGE;
    }
    const int status = command->run(options, &settings);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_error("cannot write the output: %s; send it elsewhere", strerror(errno));
    return status == EXIT_SUCCESS ? EX_IOERR : status;
}

int main(int argc, char **argv) {
    log_set_threshold(LOG_WARNING);

    const char *name = options_command_name(argc, argv);
    if (name && strcmp(name, "help") == 0) {
        help_print(command_find(argv[argc - 1]));
        return EXIT_SUCCESS;
    }
    const struct command *command = name ? command_find(name) : NULL;
    if (name && !command) {
        log_error("unknown command \"%.80s\"; `gpuvet --help` lists them", name);
        return EX_USAGE;
    }

    struct options options;
    char error[SETTINGS_ERROR_SIZE];
    if (options_parse(command, argc, argv, &options, error) < 0) {
        log_error("%s", error);
        return EX_USAGE;
    }
    if (GIVEN(&options, VERSION)) {
        puts("gpuvet " GPUVET_VERSION);
        return EXIT_SUCCESS;
    }
    if (GIVEN(&options, HELP)) {
        help_print(command);
        return EXIT_SUCCESS;
    }
    if (!command) {
        log_error("name a command, such as `gpuvet status`; `gpuvet --help` lists them");
        return EX_USAGE;
    }
    return command_run(command, &options);
}
