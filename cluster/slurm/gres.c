#include "cluster/slurm/gres.h"

#include <string.h>

#include "cluster/slurm/conf_file.h"

enum { MAX_GPU_FILES = 1024, MAX_TYPES = 32, TYPE_SIZE = 128, GRES_SIZE = 1024 };

// Slurm takes the lines that are for every node before those that name this one.
enum line_scope { SCOPE_EVERY_NODE, SCOPE_THIS_NODE, SCOPE_COUNT };

struct gpu_file {
    char name[HOSTLIST_NAME_SIZE];
    char type[TYPE_SIZE];
    enum line_scope scope;
};

// One type of GPU in Gres=. An empty type stands for any.
struct wanted_gpus {
    char type[TYPE_SIZE];
    int32_t count;
};

struct parsed {
    const char *node;
    struct gres *gres;
    char default_gres[GRES_SIZE], node_gres[GRES_SIZE];
    char autodetect[SCOPE_COUNT][sizeof(((struct gres *)0)->autodetect)];
    struct gpu_file files[MAX_GPU_FILES];
    int32_t file_count; // may pass the array's size, which is then an error
    struct wanted_gpus wanted[MAX_TYPES];
    int32_t wanted_count;
};

static int expand(const struct conf_line *line, const char *list, hostlist_visitor *visit,
                  void *context, char *error) {
    return hostlist_expand(list, visit, context)
               ? 0
               : REFUSE(error, "cannot expand \"%.80s\" in %s", list, line->file);
}

struct search {
    const char *name;
    bool found;
};

static void compare_name(const char *name, void *context) {
    struct search *search = context;
    search->found |= strcmp(name, search->name) == 0;
}

// 1 if the line's NodeName includes `node`, 0 if not, or an error.
static int line_names_node(const struct conf_line *line, const char *node, char *error) {
    struct search search = {.name = node};
    return expand(line, conf_value(line, "NodeName"), compare_name, &search, error) ?: search.found;
}

static int on_slurm_line(const struct conf_line *line, void *context, char *error) {
    struct parsed *parsed = context;
    const char *gres = conf_value(line, "Gres"), *plugin_dir = conf_value(line, "PluginDir");
    if (plugin_dir)
        TEXT_SET(parsed->gres->plugin_dir, plugin_dir);
    if (!conf_starts_with(line, "NodeName"))
        return 0;
    if (gres && strcasecmp(conf_value(line, "NodeName"), "DEFAULT") == 0)
        TEXT_SET(parsed->default_gres, gres);
    const int ours = line_names_node(line, parsed->node, error);
    if (ours > 0)
        TEXT_SET(parsed->node_gres, gres ?: parsed->default_gres);
    return ours < 0 ? ours : 0;
}

static void add_file(const char *name, void *context) {
    struct parsed *parsed = context;
    if (parsed->file_count++ < MAX_GPU_FILES)
        TEXT_SET(parsed->files[parsed->file_count - 1].name, name);
}

static int on_gres_line(const struct conf_line *line, void *context, char *error) {
    struct parsed *parsed = context;
    const enum line_scope scope =
        conf_starts_with(line, "NodeName") ? SCOPE_THIS_NODE : SCOPE_EVERY_NODE;
    const int ours = scope == SCOPE_EVERY_NODE ? 1 : line_names_node(line, parsed->node, error);
    if (ours <= 0)
        return ours;
    if (conf_value(line, "AutoDetect") && !conf_starts_with(line, "Name"))
        TEXT_SET(parsed->autodetect[scope], conf_value(line, "AutoDetect"));
    if (strcasecmp(conf_value(line, "Name") ?: "", "gpu") != 0)
        return 0;
    if (conf_value(line, "MultipleFiles"))
        return REFUSE(error,
                      "%s has MultipleFiles, as for MIG, whose parts gpuvet does not tell apart",
                      line->file);

    const int32_t first = parsed->file_count;
    const char *files = conf_value(line, "File") ?: conf_value(line, "Files");
    if (expand(line, files ?: "", add_file, parsed, error) < 0)
        return -EINVAL;
    if (parsed->file_count > MAX_GPU_FILES)
        return REFUSE(error, "%s gives this node over %d files", line->file, MAX_GPU_FILES);
    for (struct gpu_file *file = &parsed->files[first]; file < parsed->files + parsed->file_count;
         file++) {
        TEXT_SET(file->type, conf_value(line, "Type") ?: "");
        file->scope = scope;
    }
    return 0;
}

// Removes, in place, the sockets in "gpu:2(S:0,1)", whose commas and colons would split the item.
static void remove_parentheses(char *text) {
    for (char *opening; (opening = strchr(text, '('));) {
        const char *after = opening + strcspn(opening, ")");
        after += *after == ')';
        memmove(opening, after, strlen(after) + 1);
    }
}

// Adds one item of Gres=, such as "gpu", "gpu:2" or "gpu:a100:no_consume:2".
static int add_wanted(struct parsed *parsed, char *item, char *error) {
    if (strcasecmp(strsep(&item, ":"), "gpu") != 0)
        return 0;
    const char *type = "";
    long count = 1;
    for (const char *field; (field = strsep(&item, ":"));) {
        if (!item && *field && !field[strspn(field, DIGITS)])
            count = strtol(field, NULL, 10);
        else if (!*type && strcasecmp(field, "no_consume") != 0)
            type = field;
    }

    int32_t at = 0;
    while (at < parsed->wanted_count && strcasecmp(parsed->wanted[at].type, type) != 0)
        at++;
    if (at == MAX_TYPES || count > MAX_GPUS - parsed->gres->count)
        return REFUSE(error, "slurm.conf gives %s over %d GPUs, or over %d types", parsed->node,
                      MAX_GPUS, MAX_TYPES);
    parsed->wanted_count += at == parsed->wanted_count;
    TEXT_SET(parsed->wanted[at].type, type);
    parsed->wanted[at].count += (int32_t)count;
    parsed->gres->count += (int32_t)count;
    return 0;
}

static void take_files(const struct parsed *parsed, struct wanted_gpus wanted,
                       struct gpu_order *order) {
    for (enum line_scope scope = 0; scope < SCOPE_COUNT; scope++)
        for (const struct gpu_file *file = parsed->files; file < parsed->files + parsed->file_count;
             file++)
            if (file->scope == scope &&
                (!*wanted.type || strcasecmp(wanted.type, file->type) == 0) && wanted.count-- > 0)
                TEXT_SET(order->names[order->count++], file->name);
}

// A dynamic node is not in slurm.conf, and has all the files that gres.conf gives it.
static int take_all_files(const struct parsed *parsed, struct gpu_order *order, char *error) {
    for (int32_t i = 1; i < parsed->file_count; i++)
        if (strcasecmp(parsed->files[i].type, parsed->files[0].type) != 0)
            return REFUSE(error,
                          "slurm.conf gives %s no GPUs, so the order of their types is unknown",
                          parsed->node);
    take_files(parsed, (struct wanted_gpus){.count = MAX_GPUS}, order);
    return 0;
}

int gres_read(const char *slurm_conf, const char *node, struct gres *gres,
              char error[SETTINGS_ERROR_SIZE]) {
    CLEANUP(freep) struct parsed *parsed = calloc(1, sizeof *parsed);
    if (!parsed)
        return REFUSE(error, "%s", strerror(ENOMEM));
    memset(gres, 0, sizeof *gres);
    parsed->node = node;
    parsed->gres = gres;

    struct conf_reader reader = {
        .slurm_conf = slurm_conf, .on_line = on_slurm_line, .context = parsed};
    if (conf_read(&reader, basename(slurm_conf), error) < 0)
        return -EINVAL;
    reader.on_line = on_gres_line;
    if (conf_read(&reader, "gres.conf", error) < 0)
        return -EINVAL;

    TEXT_SET(gres->autodetect, "off");
    for (enum line_scope scope = 0; scope < SCOPE_COUNT; scope++)
        if (*parsed->autodetect[scope])
            TEXT_SET(gres->autodetect, parsed->autodetect[scope]);
    word_normalise(gres->autodetect);

    remove_parentheses(parsed->node_gres);
    for (char *items = parsed->node_gres; items;)
        if (add_wanted(parsed, strsep(&items, ","), error) < 0)
            return -EINVAL;
    for (int32_t i = 0; i < parsed->wanted_count; i++)
        take_files(parsed, parsed->wanted[i], &gres->files);
    return gres->count > 0 ? 0 : take_all_files(parsed, &gres->files, error);
}
