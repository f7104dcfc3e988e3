#include "cluster/slurm/conf_file.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "common/file.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_FILE_BYTES = 16 << 20, MAX_FILES = 1000 };

// The chain of files that are being read, innermost first.
struct open_file {
    char path[PATH_MAX];
    const struct open_file *included_by;
};

const char *conf_value(const struct conf_line *line, const char *key) {
    for (int i = line->count; i-- > 0;)
        if (strcasecmp(line->pairs[i].key, key) == 0)
            return line->pairs[i].value;
    return NULL;
}

bool conf_starts_with(const struct conf_line *line, const char *key) {
    return strcasecmp(line->pairs[0].key, key) == 0;
}

// Cuts the next line out of `*text`, in place: without comments, and joined with those that a
// backslash continues it on. Sets `*text` to NULL at the end.
static char *take_line(char **text) {
    char *const line = *text, *end = line;
    for (const char *part; (part = strsep(text, "\n"));) {
        const char *const start = end;
        for (; *part && *part != '#'; part++) {
            part += part[0] == '\\' && part[1] == '#';
            *end++ = *part;
        }
        while (end > start && strchr(BLANKS, end[-1]))
            end--;
        if (end == start || end[-1] != '\\')
            break;
        end--;
    }
    *end = '\0';
    return line;
}

// Splits `text` in place. Words that are no pairs are passed over.
static void split_pairs(char *text, struct conf_line *line) {
    while (*(text += strcspn(text, LETTERS)) && line->count < MAX_CONF_PAIRS) {
        char *const key = text, *const key_end = key + strspn(key, LETTERS);
        text = key_end + strspn(key_end, BLANKS);
        if (*text != '=')
            continue;
        text += 1 + strspn(text + 1, BLANKS);
        *key_end = '\0';
        const bool quoted = *text == '"';
        text += quoted;
        line->pairs[line->count].key = key;
        line->pairs[line->count++].value = strsep(&text, quoted ? "\"" : BLANKS);
        if (!text)
            return;
    }
}

// The file that an Include line names, or NULL for any other line.
static const char *included_name(const char *text) {
    static const char include[] = "include";
    text += strspn(text, BLANKS);
    if (strncasecmp(text, include, strlen(include)) != 0 || !isblank(text[strlen(include)]))
        return NULL;
    text += strlen(include);
    return text + strspn(text, BLANKS);
}

static void make_path(const struct conf_reader *reader, const char *name, char path[PATH_MAX]) {
    const char *slash = strrchr(reader->slurm_conf, '/');
    const int folder = *name == '/' || !slash ? 0 : (int)(slash + 1 - reader->slurm_conf);
    text_format(path, PATH_MAX, "%.*s", folder, reader->slurm_conf);
    for (const char *mark; (mark = strstr(name, "%c")); name = mark + 2)
        text_append(path, PATH_MAX, "%.*s%s", (int)(mark - name), name, reader->cluster);
    text_append(path, PATH_MAX, "%s", name);
}

static int handle_line(struct conf_reader *reader, const char *file, char *text, char *error) {
    struct conf_line line = {.file = file};
    split_pairs(text, &line);
    const char *cluster = conf_value(&line, "ClusterName");
    if (cluster) {
        TEXT_SET(reader->cluster, cluster);
        for (char *letter = reader->cluster; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    }
    return line.count > 0 ? reader->on_line(&line, reader->context, error) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_FILES limits the depth.
static int read_file(struct conf_reader *reader, const char *name,
                     const struct open_file *included_by, char *error) {
    struct open_file file = {.included_by = included_by};
    make_path(reader, name, file.path);
    for (const struct open_file *outer = included_by; outer; outer = outer->included_by)
        if (strcmp(outer->path, file.path) == 0)
            return REFUSE(error, "%s includes itself", file.path);
    if (++reader->files_read > MAX_FILES)
        return REFUSE(error, "%s includes over %d files", reader->slurm_conf, MAX_FILES);

    CLEANUP(freep) char *whole = NULL;
    int result = file_read_text(file.path, MAX_FILE_BYTES, &whole);
    if (result < 0)
        return REFUSE(error, "cannot read %s: %s", file.path, strerror(-result));
    for (char *rest = whole; rest && result == 0;) {
        char *text = take_line(&rest);
        const char *included = included_name(text);
        if (!included)
            result = handle_line(reader, file.path, text, error);
        else if (!strchr(included, '*')) // Slurm passes over a pattern
            result = read_file(reader, included, &file, error);
    }
    return result;
}

int conf_read(struct conf_reader *reader, const char *name, char error[SETTINGS_ERROR_SIZE]) {
    return read_file(reader, name, NULL, error);
}
