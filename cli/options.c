#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "history/query.h"

// getopt returns FIRST_OPTION + id for our options, which no character can be mistaken for.
enum { FIRST_OPTION = 256, POSITIONAL = 1 };

const struct option_spec option_specs[] = {
    [OPTION_LEVEL] = {"level", "quick|full", "how thorough a round is; quick by default"},
    [OPTION_PROBE] = {"probe", "A,B", "only these probes"},
    [OPTION_SEED] = {"seed", "N", "repeat the round that had this seed"},
    [OPTION_CONSUMER] = {"for", "nagios|slurm|nhc|npd|prolog",
                         "whose exit codes; nagios by default"},
    [OPTION_FRESH] = {"fresh", NULL, "run a round first, and accept no older pass"},
    [OPTION_STRICT] = {"strict", NULL, "count unknown as failed"},
    [OPTION_MAX_AGE] = {"max-age", "DURATION", "accept no pass that is older than this"},
    [OPTION_SINCE] = {"since", "TIME", "from when, such as 24h, 02:00 or 'yesterday 22:00'"},
    [OPTION_UNTIL] = {"until", "TIME", "up to when"},
    [OPTION_LIMIT] = {"limit", "N", "at most this many rounds, and of each other list"},
    [OPTION_OWNER] = {"owner", "NAME", "whose hold it is, such as a job's id"},
    [OPTION_WAIT] = {"wait", "DURATION", "wait this long for a strike's retries to end"},
    [OPTION_DURATION] = {"for", "DURATION", "resume by itself after this long"},
    [OPTION_LENGTH] = {"for", "DURATION", "how long to burn; 10min by default"},
    [OPTION_EXPECT] = {"expect", "FILE", "compare with a good node's `burn --json`"},
    [OPTION_RECORD] = {"record", NULL, "report a probe's failure to the daemon"},
    [OPTION_PLANT] = {"plant", NULL, "flip one bit once, which must fail the burn"},
    [OPTION_REASON] = {"reason", "TEXT", "why, for whoever reads it later"},
    [OPTION_GPU] = {"gpu", "A,B", "only these: ids, UUIDs, device files or indexes"},
    [OPTION_ALL] = {"all", NULL, "every GPU"},
    [OPTION_FORCE] = {"force", NULL, "return a failed GPU to service without a retest"},
    [OPTION_TIMEOUT] = {"timeout", "DURATION", "give up after this long"},
    [OPTION_FROM] = {"from", "FILE", "read this file instead"},
    [OPTION_CACERT] = {"cacert", "FILE", "trust this CA's certificates, and use HTTPS"},
    [OPTION_CAPATH] = {"capath", "FOLDER", "trust the CAs in this folder, and use HTTPS"},
    [OPTION_CERT] = {"cert", "FILE", "show this client certificate, and use HTTPS"},
    [OPTION_KEY] = {"key", "FILE", "the client certificate's key"},
    [OPTION_INSECURE] = {"insecure", NULL, "use HTTPS without checking certificates"},
    [OPTION_TAINT] = {"taint", "none|node|devices", "what a failed GPU taints; node by default"},
    [OPTION_NO_CONDITION] = {"no-condition", NULL, "leave the node condition GPUFailed alone"},
    [OPTION_KUBELET] = {"kubelet", "SOCKET", "where the kubelet lists its pods' resources"},
    [OPTION_LIFT] = {"lift", NULL, "lift our taints on every node, and exit"},
    [OPTION_VERBOSE] = {"verbose", NULL, "show every probe of every GPU"},
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_CONFIG] = {"config", "FILE", "read this instead of " DEFAULT_SETTINGS_FILE,
                       .common = true},
    [OPTION_SET] = {"set", "SECTION.KEY=VALUE", "override a setting; repeatable", .common = true},
    [OPTION_HELP] = {"help", NULL, "print this help", .common = true},
    [OPTION_VERSION] = {"version", NULL, "print the version", .common = true},
};

DEFINE_NAMES(consumer_names, "nagios", "slurm", "nhc", "npd", "prolog");

static int read_number(const char *value, int64_t least, int64_t most, int64_t *number,
                       char *error) {
    *number = strtoll(value, NULL, 10);
    if (!*value || value[strspn(value, "0123456789")] || *number < least || *number > most)
        return REFUSE(error, "\"%.40s\" is not a whole number from %" PRId64 " to %" PRId64, value,
                      least, most);
    return 0;
}

static int read_duration(const char *value, int64_t *duration, char *error) {
    if (duration_read(value, duration, error) < 0)
        return -EINVAL;
    return *duration < 1000 ? REFUSE(error, "\"%.40s\" is too short; use 1ms or more", value) : 0;
}

static int read_text(const char *value, char *text, size_t size, char *error) {
    if (strlen(value) >= size)
        return REFUSE(error, "the text is too long; use at most %zu bytes", size - 1);
    text_format(text, size, "%s", value);
    return 0;
}

static int read_choice(enum option_id id, const char *value, struct options *options, char *error) {
    const int choice = word_find(id == OPTION_LEVEL ? &level_names : &consumer_names, value);
    if (choice < 0)
        return REFUSE(error, "\"%.40s\" is not one of %s", value, option_specs[id].value);
    if (id == OPTION_LEVEL)
        options->level = (enum level)choice;
    else
        options->consumer = (enum consumer)choice;
    return 0;
}

// Where the value of an option that names a file is kept; NULL for any other option.
static const char **file_of(enum option_id id, struct options *options) {
    const char **const files[OPTION_COUNT] = {
        [OPTION_EXPECT] = &options->expect,      [OPTION_FROM] = &options->from,
        [OPTION_CACERT] = &options->tls.cacert,  [OPTION_CAPATH] = &options->tls.capath,
        [OPTION_CERT] = &options->tls.cert,      [OPTION_KEY] = &options->tls.key,
        [OPTION_CONFIG] = &options->source.file, [OPTION_KUBELET] = &options->kubelet,
    };
    return files[id];
}

static int read_value(enum option_id id, const char *value, struct options *options, char *error) {
    if (file_of(id, options))
        *file_of(id, options) = value;
    switch (id) {
    case OPTION_LEVEL:
    case OPTION_CONSUMER:
        return read_choice(id, value, options, error);
    case OPTION_PROBE:
        return probe_set_parse(value, &options->probes, error);
    case OPTION_GPU:
        return gpu_names_parse(value, &options->gpus, error);
    case OPTION_SEED:
        return read_number(value, 0, SEED_LIMIT - 1, &options->seed, error);
    case OPTION_LIMIT:
        return read_number(value, 1, MAX_HISTORY_LIMIT, &options->limit, error);
    case OPTION_MAX_AGE:
        return read_duration(value, &options->max_age, error);
    case OPTION_WAIT:
        return read_duration(value, &options->wait, error);
    case OPTION_SINCE:
    case OPTION_UNTIL:
        *(id == OPTION_SINCE ? &options->since : &options->until) = value;
        return *value ? 0 : REFUSE(error, "it is empty; give a time, or leave it out");
    case OPTION_DURATION:
    case OPTION_LENGTH:
        return read_duration(value, &options->duration, error);
    case OPTION_TIMEOUT:
        return read_duration(value, &options->timeout, error);
    case OPTION_OWNER:
        return read_text(value, options->owner, sizeof options->owner, error);
    case OPTION_REASON:
        return read_text(value, options->reason, sizeof options->reason, error);
    case OPTION_TAINT:
        options->taint = value;
        return 0;
    case OPTION_SET:
        if (options->source.override_count == MAX_OVERRIDES)
            return REFUSE(error, "at most %d are taken; put the rest in a file", MAX_OVERRIDES);
        options->source.overrides[options->source.override_count++] = value;
        return 0;
    default:
        return 0;
    }
}

// An unset shell variable must not turn "these GPUs" into "all of them".
static int refuse_empty_values(const struct options *options, char *error) {
    if (GIVEN(options, GPU) && options->gpus.count == 0)
        return REFUSE(error, "--gpu names no GPU; name one from `gpuvet list`, or leave it out");
    if (GIVEN(options, OWNER) && !*options->owner)
        return REFUSE(error, "--owner names nobody; give a name, such as a job's id");
    if (GIVEN(options, PROBE) && options->probes == 0)
        return REFUSE(error, "--probe names no probe; name one, or leave it out");
    return 0;
}

bool command_takes_option(const struct command *command, enum option_id id) {
    return option_specs[id].common || (command && command->options[id]);
}

// Fills getopt's table, resets its position, and turns off its own error messages.
static void prepare_getopt(const struct command *command, struct option table[OPTION_COUNT + 1]) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if (command_takes_option(command, (enum option_id)id))
            *table++ = (struct option){option_specs[id].name,
                                       option_specs[id].value ? required_argument : no_argument,
                                       NULL, FIRST_OPTION + id};
    *table = (struct option){0};
    optind = 0;
    opterr = 0;
}

const char *options_command_name(int argc, char **argv) {
    struct option table[OPTION_COUNT + 1];
    // The command is not known yet, so any option may come before it.
    struct command any = {0};
    memset(any.options, true, sizeof any.options);
    prepare_getopt(&any, table);
    while (getopt_long(argc, argv, "+:h", table, NULL) != -1)
        continue;
    return optind < argc ? argv[optind] : NULL;
}

static int refuse_argument(const struct command *command, int found, const char *argument,
                           char *error) {
    char help[64];
    TEXT_FORMAT(help, "see `gpuvet %s%s--help`", command ? command->name : "", command ? " " : "");
    if (found == POSITIONAL)
        return REFUSE(error,
                      "\"%.80s\" belongs to no option; join a list with commas, quote text "
                      "with spaces, or %s",
                      argument, help);
    if (optopt >= FIRST_OPTION)
        return REFUSE(error, "--%s %s value; %s", option_specs[optopt - FIRST_OPTION].name,
                      found == ':' ? "needs a" : "takes no", help);
    return REFUSE(error, "unknown option \"%.80s\"; %s", argument, help);
}

static void warn_of_months(const struct option_spec *spec, const char *value) {
    const bool takes_duration =
        spec->value && (strcmp(spec->value, "DURATION") == 0 || strcmp(spec->value, "TIME") == 0);
    char name[32], warning[MESSAGE_SIZE];
    TEXT_FORMAT(name, "--%s", spec->name);
    if (takes_duration && duration_warn_of_months(name, value, warning))
        log_warning("%s", warning);
}

int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  char error[SETTINGS_ERROR_SIZE]) {
    memset(options, 0, sizeof *options);
    options->seed = options->limit = options->max_age = options->wait = UNKNOWN;
    options->timeout = options->duration = UNKNOWN;

    struct option table[OPTION_COUNT + 1];
    prepare_getopt(command, table);
    const bool takes_operands = command && command->operands;
    int positionals = 0;
    for (int at = 1, found; (found = getopt_long(argc, argv, "-:h", table, NULL)) != -1;
         at = optind) {
        // getopt has finished with the first places of `argv`, so the operands can go there.
        if (found == POSITIONAL && (positionals == 0 || takes_operands)) {
            argv[positionals++] = optarg;
            continue;
        }
        if (found < FIRST_OPTION && found != 'h')
            return refuse_argument(command, found, argv[at], error);

        const enum option_id id =
            (enum option_id)(found == 'h' ? OPTION_HELP : found - FIRST_OPTION);
        char problem[SETTINGS_ERROR_SIZE];
        if (option_specs[id].value && read_value(id, optarg, options, problem) < 0)
            return REFUSE(error, "--%s: %s", option_specs[id].name, problem);
        warn_of_months(&option_specs[id], optarg);
        options->given[id] = true;
    }
    while (takes_operands && optind < argc) // those after "--"
        argv[positionals++] = argv[optind++];
    options->operands = argv + 1;
    options->operand_count = positionals > 0 ? positionals - 1 : 0;
    options->tls.insecure = GIVEN(options, INSECURE);
    return optind < argc ? refuse_argument(command, POSITIONAL, argv[optind], error)
                         : refuse_empty_values(options, error);
}
