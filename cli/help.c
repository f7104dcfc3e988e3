#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

#define X(name) &name##_command,
static const struct command *const commands[] = {COMMAND_LIST(X)};
#undef X

const struct command *command_find(const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static void print_options(const struct command *command) {
    puts("\nOptions:");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *option = &option_specs[id];
        char usage[64];
        TEXT_FORMAT(usage, "--%s %s", option->name, option->value ? option->value : "");
        if (command_takes_option(command, (enum option_id)id))
            printf("  %-26s  %s\n", usage, option->help);
    }
}

void help_print(const struct command *command) {
    if (command) {
        printf("Usage: gpuvet %s [OPTION...]%s%s\n\n%s.\n", command->name,
               command->operands ? " " : "", command->operands ?: "", command->summary);
        print_options(command);
        return;
    }
    puts("Usage: gpuvet COMMAND [OPTION...]\n\n"
         "Makes each compute unit of each GPU prove that it computes correctly.\n\n"
         "Without the daemon:");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i] == &status_command)
            puts("\nThrough the daemon:");
        printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
    }
    print_options(NULL);
    puts("\n`gpuvet COMMAND --help` lists a command's own options; `man gpuvet` says more.");
}
