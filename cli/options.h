// The options of all commands, and the parser of the command line.
#pragma once

#include "cli/transport_batch.h"
#include "monitor/settings.h"

enum option_id {
    OPTION_LEVEL,
    OPTION_PROBE,
    OPTION_SEED,
    OPTION_CONSUMER,
    OPTION_FRESH,
    OPTION_STRICT,
    OPTION_MAX_AGE,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_LIMIT,
    OPTION_OWNER,
    OPTION_WAIT,
    OPTION_DURATION,
    OPTION_LENGTH,
    OPTION_EXPECT,
    OPTION_RECORD,
    OPTION_PLANT,
    OPTION_REASON,
    OPTION_GPU,
    OPTION_ALL,
    OPTION_FORCE,
    OPTION_TIMEOUT,
    OPTION_FROM,
    OPTION_CACERT,
    OPTION_CAPATH,
    OPTION_CERT,
    OPTION_KEY,
    OPTION_INSECURE,
    OPTION_TAINT,
    OPTION_NO_CONDITION,
    OPTION_KUBELET,
    OPTION_LIFT,
    OPTION_VERBOSE,
    OPTION_JSON,
    OPTION_CONFIG,
    OPTION_SET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

struct option_spec {
    const char *name;
    const char *value; // the placeholder that help prints; NULL if it takes no value
    const char *help;
    bool common; // every command takes it
};

extern const struct option_spec option_specs[OPTION_COUNT];

enum consumer { CONSUMER_NAGIOS, CONSUMER_SLURM, CONSUMER_NHC, CONSUMER_NPD, CONSUMER_PROLOG };

// Durations are in microseconds. A number that was not given is UNKNOWN.
struct options {
    bool given[OPTION_COUNT];
    struct settings_source source;
    struct gpu_names gpus;
    enum level level;
    probe_set probes;
    int64_t seed;
    enum consumer consumer;
    int64_t timeout;
    int64_t max_age;
    int64_t wait;
    const char *since, *until; // as typed, or NULL
    int64_t limit;
    int64_t duration;
    const char *expect, *from, *taint, *kubelet;
    struct tls_options tls;
    char *const *operands; // the arguments after the command that are no options
    int operand_count;
    char owner[GPU_NAME_SIZE];
    char reason[MESSAGE_SIZE];
};

#define GIVEN(options, name) ((options)->given[OPTION_##name])
#define WITH(name) [OPTION_##name] = true

struct command {
    const char *name;
    const char *operands; // how help shows them; NULL if it takes none
    const char *summary;
    bool options[OPTION_COUNT]; // those it takes besides the common ones: {WITH(GPU), WITH(JSON)}
    // A command sets one of these, which returns the exit status. The second is for commands that
    // load the settings themselves, because they must still answer when the settings are invalid.
    int (*run)(const struct options *options, const struct settings *settings);
    int (*run_without_settings)(const struct options *options);
};

// A NULL `command` takes only the common options.
bool command_takes_option(const struct command *command, enum option_id id);

// The first argument that is neither an option nor its value, or NULL.
const char *options_command_name(int argc, char **argv);

// With no `command`, only the common options are taken. Overwrites `argv` with the operands.
int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  char error[SETTINGS_ERROR_SIZE]);
