// inih finds the sections and keys. It cuts lines at 200 bytes and takes any indented line for a
// continuation, so it is fed each line's unindented start, and values are read from the whole line.
#include "monitor/settings/file.h"

#include <ini.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "monitor/settings/table.h"

struct parser {
    const char *path;
    const char *folder;
    char *rest; // the lines not yet read
    char *line;
    int line_number;
    const struct setting *open_list; // which the next line may continue
    int set_on_line[SETTING_COUNT];
    struct settings *settings;
    int error_line;
    char *error;
};

static void complain(struct parser *parser, int line_number, const char *key, const char *problem) {
    if (parser->error_line > 0 && parser->error_line <= line_number)
        return;
    parser->error_line = line_number;
    text_format(parser->error, SETTINGS_ERROR_SIZE, "%.400s:%d: %s%s%s", parser->path, line_number,
                key ? key : "", key ? ": " : "", problem);
}

// A comment starts a word, and is outside quotes. Returns false if a quote is left open.
static bool cut_comment(char *line) {
    char quote = '\0';
    for (char *at = line; *at; at++) {
        const bool starts_word = at == line || strchr(BLANKS, at[-1]);
        if (quote) {
            quote = (char)(*at == quote ? '\0' : quote);
        } else if (strchr("\"'", *at) && (starts_word || strchr("=:,[", at[-1]))) {
            quote = *at;
        } else if (strchr("#;", *at) && (starts_word || strchr("\"']", at[-1]))) {
            *at = '\0';
            break;
        }
    }
    return !quote;
}

static void apply(struct parser *parser, const struct setting *setting, char *value) {
    // A backslash that announces a list's next line is not needed, and does no harm.
    char *backslash = setting_is_list(setting) ? strrchr(value, '\\') : NULL;
    if (backslash && !backslash[1 + strspn(backslash + 1, BLANKS)])
        *backslash = '\0';

    char problem[SETTINGS_ERROR_SIZE];
    if (setting_apply(setting, setting_unquote(value), parser->folder, parser->settings, problem))
        complain(parser, parser->line_number, setting->key, problem);
}

// inih also takes "key: value". No key is as short as the bus of a PCI address, or has a digit.
static bool is_heading_or_key(const char *line) {
    const size_t word = strcspn(line, ":," DIGITS);
    return *line == '[' || strchr(line, '=') || (line[word] == ':' && word > 2);
}

static char *next_line(char *buffer, int size, void *context) {
    struct parser *parser = context;
    if (!parser->rest)
        return NULL;
    char *end = strpbrk(parser->rest, "\r\n");
    char *line = parser->rest + strspn(parser->rest, " \t");
    parser->rest = !end ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    if (end)
        *end = '\0';
    parser->line = line;
    parser->line_number++;

    if (!cut_comment(line)) {
        complain(parser, parser->line_number, NULL, "a quote is not closed; close or remove it");
        *line = '\0';
    } else if (is_heading_or_key(line)) {
        parser->open_list = NULL;
    } else if (parser->open_list) {
        apply(parser, parser->open_list, line);
        *line = '\0';
    }
    snprintf(buffer, (size_t)size, "%.*s\n", size - 3, line);
    return buffer;
}

// Of two different values, nothing says which one was meant.
static void apply_once(struct parser *parser, const struct setting *setting, char *value) {
    const char *member = (const char *)parser->settings + setting->offset;
    char before[PATH_MAX];
    memcpy(before, member, setting->size);
    apply(parser, setting, value);

    int *set_on_line = &parser->set_on_line[setting - setting_table];
    if (*set_on_line > 0 && memcmp(before, member, setting->size) != 0) {
        char problem[MESSAGE_SIZE];
        TEXT_FORMAT(problem, "line %d gives it another value; keep one of the two", *set_on_line);
        complain(parser, parser->line_number, setting->key, problem);
    }
    *set_on_line = parser->line_number;
}

static int on_key(void *context, const char *section, const char *name, const char *cut_value) {
    (void)cut_value;
    struct parser *parser = context;
    char heading[64], key[256], problem[SETTINGS_ERROR_SIZE];
    TEXT_SET(heading, strchr(name, '.') ? "" : section);
    const char *prefix = setting_unquote(heading);
    TEXT_FORMAT(key, "%s%s%s", prefix, *prefix ? "." : "", name);

    const struct setting *setting = setting_find(key, problem);
    char *value = strpbrk(parser->line, "=:") + 1;
    if (!setting) {
        complain(parser, parser->line_number, NULL, problem);
    } else if (setting_is_list(setting)) {
        parser->open_list = setting;
        apply(parser, setting, value);
    } else {
        apply_once(parser, setting, value);
    }
    return true;
}

// Text pasted from a web page has no-break spaces, and joined files a byte order mark on any line.
static void blank_out(char *text, const char *invisible) {
    while ((text = strstr(text, invisible)))
        memset(text, ' ', strlen(invisible));
}

int settings_file_parse(const char *path, char *text, size_t length, struct settings *settings,
                        char error[SETTINGS_ERROR_SIZE]) {
    if (strlen(text) != length)
        return REFUSE(error, "%.400s is UTF-16 or not text; save it as UTF-8", path);
    blank_out(text, "\ufeff");
    blank_out(text, "\u00a0");

    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    struct parser parser = {path, dirname(folder), text, .settings = settings, .error = error};
    const int bad_line = ini_parse_stream(next_line, &parser, on_key, &parser);
    if (bad_line != 0)
        complain(&parser, bad_line, NULL,
                 "expected \"[section]\" or \"key = value\"; start a comment with #");
    return parser.error_line != 0 ? -EINVAL : 0;
}
