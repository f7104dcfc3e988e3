// Checks all that a round needs, from the settings to a kernel on each GPU, and says what fails.
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/local.h"
#include "cli/view.h"
#include "monitor/clock.h"

enum grade { GRADE_OK, GRADE_NOTE, GRADE_PROBLEM };

DEFINE_NAMES(grade_names, "ok", "note", "problem");

static void add_result(json_t *findings, enum grade grade, const char *subject, const char *format,
                       ...) PRINTF_LIKE(4, 5);
static void add_result(json_t *findings, enum grade grade, const char *subject, const char *format,
                       ...) {
    char message[SETTINGS_ERROR_SIZE];
    TEXT_FORMAT_VARARGS(message, sizeof message, format);
    json_array_append_new(findings,
                          json_pack("{ss ss ss}", "grade", name_of(&grade_names, (int)grade),
                                    "subject", subject, "message", message));
}

static bool check_settings(json_t *findings, const struct options *options,
                           struct settings *settings) {
    char error[SETTINGS_ERROR_SIZE];
    const bool valid = settings_load(&options->source, settings, error) == 0;
    if (!valid)
        add_result(findings, GRADE_PROBLEM, "settings", "%s", error);
    else if (settings->disable == ALL_PROBES)
        add_result(findings, GRADE_PROBLEM, "settings", "no probe is left; shorten probes.disable");
    else
        add_result(findings, GRADE_OK, "settings", "valid");
    return valid;
}

// Jobs can run for days, but an old hold on an idle GPU more likely means that no Epilog ran.
static void check_holds(json_t *findings, const json_t *status, const json_t *gpu) {
    EACH_IN (hold, gpu, "hold_details") {
        const int64_t since = rfc3339_parse(text_at(hold, "since"));
        const int64_t age = rfc3339_parse(text_at(status, "time")) - since;
        if (since >= 0 && age >= 2 * DAY)
            add_result(
                findings, flag_at(gpu, "busy") ? GRADE_NOTE : GRADE_PROBLEM, text_at(gpu, "id"),
                "\"%s\" took its hold %s ago, and no round runs under it; if that job is gone, "
                "`gpuvet release` it",
                text_at(hold, "owner"), phrase_span(age).text);
    }
}

static void check_journal(json_t *findings, const json_t *status, const char *reader) {
    if (flag_at(status, "journal_unread"))
        add_result(
            findings, GRADE_PROBLEM, "journal",
            "%s finds no kernel message in it, so Xids and amdgpu's errors go unseen. That takes "
            "root or the group systemd-journal, and in a container the host's journal mounted.",
            reader);
}

// Slurm discards what its hooks print, so conf/slurm/common.sh writes each problem to a file.
static void check_slurm(json_t *findings) {
    char pattern[PATH_MAX];
    TEXT_FORMAT(pattern, "%s/trouble/*", getenv("GPUVET_SLURM_DIR") ?: "/run/gpuvet-slurm");
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        if (!file)
            continue;
        char line[2 * MESSAGE_SIZE];
        if (fgets(line, sizeof line, file))
            add_result(findings, GRADE_PROBLEM, "Slurm", "%.*s", (int)strcspn(line, "\n"), line);
        fclose(file);
    }
    globfree(&files);
}

// Returns the daemon's status, if it answers.
static json_t *check_daemon(json_t *findings, const struct settings *settings) {
    struct client client = {.socket = settings->socket, .timeout = 2 * SECOND};
    json_t *status = client_verdicts(&client);
    if (!status)
        add_result(findings, GRADE_NOTE, "daemon", "%s", client.error);
    else if (!text_is(status, "version", GPUVET_VERSION))
        add_result(findings, GRADE_NOTE, "daemon",
                   "it is version %s, and this program is %s; restart it",
                   text_at(status, "version"), GPUVET_VERSION);
    else
        add_result(findings, GRADE_OK, "daemon", "answers on %s", settings->socket);

    EACH_IN (problem, status, "problems")
        add_result(findings, GRADE_PROBLEM, "daemon", "%s", json_string_value(problem) ?: "");
    EACH_IN (gpu, status, "excluded_failures")
        add_result(
            findings, GRADE_NOTE, "daemon",
            "%s has failed (%s), but is excluded and drains nothing; see that no job gets it",
            text_at(gpu, "id"), text_at(gpu, "reason"));
    // The daemon has its own user and sandbox, so it may be denied what we are not.
    check_journal(findings, status, "the daemon");
    EACH_IN (gpu, status, "gpus") {
        check_holds(findings, status, gpu);
        if (state_of(gpu) == STATE_FAILED)
            add_result(findings, GRADE_PROBLEM, "daemon", "%s has failed (%s); see `gpuvet status`",
                       text_at(gpu, "id"), text_at(gpu, "reason"));
        else if (text_is(gpu, "reason", "permission_denied") ||
                 text_is(gpu, "reason", "unsupported") || text_is(gpu, "reason", "stale"))
            add_result(findings, GRADE_PROBLEM, "daemon", "%s: %s", text_at(gpu, "id"),
                       text_at(gpu, "message"));
    }
    return status;
}

static const json_t *find_gpu(const json_t *status, const char *id) {
    EACH_IN (gpu, status, "gpus")
        if (text_is(gpu, "id", id))
            return gpu;
    return NULL;
}

// Returns whether a kernel may be tried on it.
static bool check_access(json_t *findings, const json_t *gpu, const json_t *daemon) {
    const char *id = text_at(gpu, "id");
    const json_t *holds = json_object_get(find_gpu(daemon, id), "holds");
    const int access = name_find(&gpu_access_names, text_at(gpu, "access"));
    if (access != ACCESS_IDLE)
        add_result(findings, access_is_usable(access) ? GRADE_NOTE : GRADE_PROBLEM, id, "%s: %s",
                   text_at(gpu, "access"), text_at(gpu, "access_message"));
    else if (json_array_size(holds) > 0)
        add_result(findings, GRADE_NOTE, id,
                   "\"%s\" holds it; if that job is gone, `gpuvet release` it",
                   json_string_value(json_array_get(holds, 0)) ?: "");
    return access == ACCESS_IDLE && json_array_size(holds) == 0;
}

// Only a worker can tell whether its runtime loads and takes our code.
static void try_kernel(json_t *findings, const struct gpu_names *gpus,
                       const struct settings *settings) {
    const struct options trial = {
        .gpus = *gpus, .seed = UNKNOWN, .probes = PROBE_BIT(PROBE_launch)};
    json_auto_t *status = NULL;
    if (local_run(&trial, settings, ONESHOT_RUN, &status) != 0)
        add_result(findings, GRADE_PROBLEM, "GPUs", "no kernel could be tried; run this again");
    EACH_IN (gpu, status, "gpus") {
        const char *id = text_at(gpu, "id");
        if (text_is(json_object_get(gpu, "round"), "outcome", "pass"))
            add_result(findings, GRADE_OK, id, "%s ran a kernel through %s", text_at(gpu, "model"),
                       text_at(gpu, "runtime"));
        else
            add_result(findings, state_of(gpu) == STATE_UNTESTED ? GRADE_NOTE : GRADE_PROBLEM, id,
                       "%s: %s", text_at(gpu, "reason"), text_at(gpu, "message"));
    }
}

// Many hosts copy correctly between GPUs all the same, so this is only a note.
static void check_iommu(json_t *findings, const json_t *status) {
    const char *first_card = NULL;
    bool several = false;
    EACH_IN (gpu, status, "gpus")
        if (real_at(json_object_get(gpu, "telemetry"), "iommu_translates") > 0) {
            first_card = first_card ?: text_at(gpu, "card");
            several |= !text_is(gpu, "card", first_card);
        }
    if (several)
        add_result(findings, GRADE_NOTE, "IOMMU",
                   "it translates the GPUs' addresses, which can corrupt or hang copies between "
                   "them over PCIe. `gpuvet burn` tries those; if they fail, boot with iommu=pt.");
}

// Returns false if the options name a GPU that is not there.
static bool check_gpus(json_t *findings, const struct options *options,
                       const struct settings *settings, const json_t *daemon) {
    json_auto_t *status = NULL;
    const int failure = local_run(options, settings, ONESHOT_LIST, &status);
    if (failure) {
        add_result(findings, GRADE_PROBLEM, "GPUs",
                   "they could not be listed; see the error above");
        return failure != EX_USAGE;
    }
    EACH_IN (problem, status, "problems")
        add_result(findings, GRADE_PROBLEM, "driver", "%s", json_string_value(problem) ?: "");
    if (!daemon)
        check_journal(findings, status, "this user");
    check_iommu(findings, status);
    if (length_at(status, "gpus") == 0)
        add_result(
            findings, GRADE_PROBLEM, "GPUs",
            "none found. Check that `lspci` shows them, that their driver is loaded, and that "
            "gpus.platform and gpus.exclude leave them in. To try gpuvet without a GPU, add "
            "`--set gpus.platform=sim`.");

    struct gpu_names idle = {0};
    EACH_IN (gpu, status, "gpus")
        if (check_access(findings, gpu, daemon) && idle.count < MAX_GPUS)
            TEXT_SET(idle.names[idle.count++], text_at(gpu, "id"));
    if (idle.count > 0)
        try_kernel(findings, &idle, settings);
    return true;
}

static void print_findings(const json_t *report, size_t problems) {
    static const enum colour colours[] = {GREEN, YELLOW, RED};
    print_words(BOLD, 0, "%s: ", text_at(report, "host"));
    if (problems > 0)
        print_paragraph(RED, "%s", phrase_plural(problems, "problem").text);
    else
        print_paragraph(GREEN, "no problem found");
    view_simulated(report);
    end_line();
    EACH_IN (finding, report, "findings") {
        const char *grade = text_at(finding, "grade");
        print_cell(colours[name_find(&grade_names, grade)], 7, "%s", grade);
        print_cell(BOLD, ID_WIDTH, "%s", text_at(finding, "subject"));
        print_words(PLAIN, 7 + ID_WIDTH + 4, "%s", text_at(finding, "message"));
        end_line();
    }
}

static int doctor(const struct options *options) {
    json_auto_t *findings = json_array();
    struct settings settings;
    bool valid = check_settings(findings, options, &settings);
    json_auto_t *daemon = check_daemon(findings, &settings);
    check_slurm(findings);
    if (json_is_object(json_object_get(daemon, "paused")))
        add_result(findings, GRADE_PROBLEM, "daemon",
                   "it is paused, so the GPUs were left alone here too; `gpuvet resume` ends that");
    else if (valid)
        valid = check_gpus(findings, options, &settings, daemon);

    json_auto_t *report =
        json_pack("{si ss sb sO}", "schema", 1, "host", settings.node_name, "simulated",
                  settings.platforms[PLATFORM_SIM], "findings", findings);
    size_t problems = 0;
    EACH_IN (finding, report, "findings")
        problems += text_is(finding, "grade", "problem");
    if (GIVEN(options, JSON))
        print_json(report);
    else
        print_findings(report, problems);
    return !valid ? EX_USAGE : problems > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what keeps probes from running, and how to fix it",
    .options = {WITH(GPU), WITH(JSON)},
    .run_without_settings = doctor,
};
