// All that a vendor asks for when a GPU is returned, in one text or one JSON document.
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sysexits.h>

#include "cli/commands.h"
#include "cli/document.h"
#include "cli/history_source.h"
#include "cli/report_view.h"
#include "cli/saved_status.h"
#include "cli/terminal.h"
#include "common/file.h"
#include "common/log.h"

static json_t *read_firmware_text(const char *sysfs, const char *name) {
    char path[PATH_MAX + 32], line[MESSAGE_SIZE] = "", text[MESSAGE_SIZE];
    snprintf(path, sizeof path, "%s/class/dmi/id/%s", sysfs, name);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    if (!file || fscanf(file, " %255[^\n]", line) != 1)
        return json_null();
    TEXT_SET(text, line);
    return json_string(text);
}

static void add_machine(json_t *report, const char *sysfs) {
    struct utsname system;
    if (uname(&system) == 0)
        json_object_set_new(
            report, "kernel",
            json_sprintf("%s %s %s", system.sysname, system.release, system.machine));
    json_object_set_new(report, "machine",
                        json_pack("{so so so}", "vendor", read_firmware_text(sysfs, "sys_vendor"),
                                  "model", read_firmware_text(sysfs, "product_name"), "serial",
                                  read_firmware_text(sysfs, "product_serial")));
}

static void name_one_gpu(struct gpu_names *names, const char *name) {
    names->count = 1;
    TEXT_SET(names->names[0], name);
}

// An entry about the whole node counts for a card only up to the time that the card was removed.
static bool entry_is_about(const json_t *gpu, const json_t *entry) {
    if (!*text_at(entry, "gpu"))
        return !flag_at(gpu, "gone") ||
               strcmp(text_at(entry, "time"), text_at(gpu, "last_round")) <= 0;
    return !*text_at(gpu, "uuid") || !*text_at(entry, "uuid") ||
           text_is(entry, "uuid", text_at(gpu, "uuid"));
}

// Queries by UUID, which follows a card to another slot, but by id for partitions, which share one.
// If the history cannot be read, the error goes into the report, which is still printed.
static void gpu_add_history(struct history_source *source, json_t *gpu, bool with_holds) {
    struct history_query query = source->query;
    const bool by_uuid = *text_at(gpu, "uuid") && !*text_at(gpu, "partition");
    name_one_gpu(&query.gpus, text_at(gpu, by_uuid ? "uuid" : "id"));
    query.skip = 1U << SKIP_GOOD_ROUNDS | (with_holds ? 0 : 1U << SKIP_HOLDS);
    json_auto_t *history = history_source_query(source, &query);

    json_t *its = json_pack(
        "{sI sb ss? sO?}", "passed_rounds",
        (json_int_t)max64(count_at(history, "passed_rounds"), 0), "truncated",
        flag_at(history, "truncated"), "error", history ? NULL : source->client.error, "counts",
        json_object_get(json_array_get(json_object_get(history, "cards"), 0), "counts"));
    for (enum history_list list = 0; list < LIST_COUNT; list++) {
        if (list == LIST_CARDS)
            continue;
        const char *key = name_of(&history_list_names, (int)list);
        json_t *entries = json_array();
        EACH_IN (entry, history, key)
            if (entry_is_about(gpu, entry))
                json_array_append(entries, entry);
        json_object_set_new(its, list == LIST_ROUNDS ? "failed_rounds" : key, entries);
    }
    json_object_set_new(gpu, "history", its);
}

// The removed card that last had this name, as a GPU without a verdict. NULL after an error.
static json_t *find_removed_card(struct history_source *source, const char *name) {
    struct history_query query = {.window.until = NEVER, .limit = 1, .only = 1U << LIST_CARDS};
    name_one_gpu(&query.gpus, name);
    json_auto_t *history = history_source_query(source, &query);
    json_t *card = json_incref(json_array_get(json_object_get(history, "cards"), 0));
    if (history && !card) {
        TEXT_FORMAT(source->client.error, NO_SUCH_GPU, name);
        source->client.exit_status = EX_USAGE;
    }
    json_object_del(card, "counts");
    json_object_del(card, "partition");
    json_object_set_new(card, "gone", json_true());
    return card;
}

// Narrows the report to the GPUs that were named, and adds those named cards that were removed.
static bool choose_gpus(struct history_source *source, json_t *report) {
    const struct gpu_names *names = &source->query.gpus;
    struct gpu_names here = {0}, one;
    json_auto_t *gone = json_array();
    for (int32_t i = 0; i < names->count; i++) {
        name_one_gpu(&one, names->names[i]);
        if (!status_find_unknown_gpu(report, &one))
            TEXT_SET(here.names[here.count++], names->names[i]);
        else if (json_array_append_new(gone, find_removed_card(source, names->names[i])) < 0)
            return false;
    }
    status_narrow(report, &here);
    json_t *gpus = json_object_get(report, "gpus");
    if (names->count > 0 && here.count == 0)
        json_array_clear(gpus);
    return json_array_extend(gpus, gone) == 0;
}

static int print_report(const struct options *options, const json_t *document) {
    if (GIVEN(options, JSON))
        print_json(document);
    else
        view_report(document);
    return EXIT_SUCCESS;
}

// The file may be from another node, so nothing of this machine or its history is added.
static int report_from_file(const struct options *options) {
    if (GIVEN(options, SINCE) || GIVEN(options, UNTIL)) {
        log_error("--from: a saved file has no history to choose from; leave out the times");
        return EX_USAGE;
    }
    char error[MESSAGE_SIZE];
    json_auto_t *document = saved_status_load(options->from, error);
    if (!document)
        log_error("--from %s: %s", options->from, error);
    return document && status_narrow(document, &options->gpus) ? print_report(options, document)
                                                               : EX_USAGE;
}

static int report(const struct options *options, const struct settings *settings) {
    if (GIVEN(options, FROM))
        return report_from_file(options);
    struct history_source source;
    json_auto_t *document = history_source_open(&source, options, settings)
                                ? history_source_read_status(&source, client_status)
                                : NULL;
    if (!document || !choose_gpus(&source, document))
        return client_fail(&source.client);

    add_machine(document, settings->sysfs);
    EACH_IN (gpu, document, "gpus")
        gpu_add_history(&source, gpu, GIVEN(options, JSON));
    return print_report(options, document);
}

const struct command report_command = {
    .name = "report",
    .summary = "Print what a vendor needs to act on a failure",
    .options = {WITH(SINCE), WITH(UNTIL), WITH(GPU), WITH(TIMEOUT), WITH(FROM), WITH(JSON)},
    .run = report,
};
