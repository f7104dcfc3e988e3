// The state of parsing a settings file with the inih library. inih cuts lines at 200 bytes and
// joins indented lines, so it gets only each line's unindented start, and we read values from the
// whole line.
#include "monitor/settings/file.h"

#include <ini.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "monitor/settings/values.h"

struct parser {
    const char *path;
    const char *folder;
    char *rest; // the lines not yet read
    char *line;
    int line_number;
    size_t indent;
    const struct setting *open_list; // the list setting that the next line may continue, or NULL
    size_t list_indent;              // the indent of the line with that list's key
    bool list_continues;             // the list's last line ended in a comma, '[' or a backslash
    int set_on_line[SETTING_COUNT];
    struct settings *settings;
    int error_line;
    char *error;
};

static void set_error(struct parser *parser, int line_number, const char *key,
                      const char *problem) {
    if (parser->error_line > 0 && parser->error_line <= line_number)
        return;
    parser->error_line = line_number;
    text_format(parser->error, SETTINGS_ERROR_SIZE, "%.400s:%d: %s%s%s", parser->path, line_number,
                key ? key : "", key ? ": " : "", problem);
}

// Cuts off a comment, which begins with '#' or ';' at the start of a word, outside quotes. Returns
// false if a quote is left open.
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
    char problem[SETTINGS_ERROR_SIZE];
    if (setting_apply(setting, setting_unquote(value), parser->folder, parser->settings, problem))
        set_error(parser, parser->line_number, setting->key, problem);
}

static void add_to_list(struct parser *parser, char *value) {
    value = setting_unquote(value);
    char *last = *value ? value + strlen(value) - 1 : value;
    parser->list_continues = *last && strchr(",[\\", *last);
    if (*last == '\\')
        *last = '\0';
    apply(parser, parser->open_list, value);
}

// Whether the line adds to the previous list. A "key: value" line does not, but a PCI address has
// colons too. A key is recognised by having more than two letters and no digit before its colon.
static bool continues_list(const struct parser *parser, const char *line) {
    const size_t word = strcspn(line, ":," DIGITS);
    const bool is_heading_or_key =
        *line == '[' || strchr(line, '=') || (line[word] == ':' && word > 2);
    return parser->open_list && !is_heading_or_key &&
           (parser->list_continues || parser->indent > parser->list_indent || *line == ']');
}

// Handles comments and continued lists. Returns whether the INI library, inih, should still parse
// the line.
static bool preprocess_line(struct parser *parser, char *line) {
    if (!cut_comment(line)) {
        set_error(parser, parser->line_number, NULL, "a quote is not closed; close or remove it");
        return false;
    }
    if (!*line)
        return false;
    if (continues_list(parser, line)) {
        add_to_list(parser, line);
        return false;
    }
    parser->open_list = NULL;

    // The INI library, inih, would silently ignore text after a [section] heading.
    const char *bracket = *line == '[' ? strchr(line, ']') : NULL;
    if (bracket && bracket[1 + strspn(bracket + 1, BLANKS)])
        set_error(parser, parser->line_number, NULL,
                  "text follows the heading; give it its own line");
    return true;
}

static char *next_line(char *buffer, int size, void *context) {
    struct parser *parser = context;
    if (!parser->rest)
        return NULL;
    parser->indent = strspn(parser->rest, " \t\v\f");
    parser->line = parser->rest + parser->indent;
    parser->line_number++;
    char *end = strpbrk(parser->line, "\r\n");
    parser->rest = !end ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    if (end)
        *end = '\0';

    snprintf(buffer, (size_t)size, "%.*s\n", preprocess_line(parser, parser->line) ? size - 3 : 0,
             parser->line);
    return buffer;
}

// Setting a key twice is an error unless both values are the same.
static void apply_single_value(struct parser *parser, const struct setting *setting, char *value) {
    const char *member = (const char *)parser->settings + setting->offset;
    char before[PATH_MAX];
    memcpy(before, member, setting->size);
    apply(parser, setting, value);

    int *set_on_line = &parser->set_on_line[setting - setting_table];
    if (*set_on_line > 0 && memcmp(before, member, setting->size) != 0) {
        char problem[MESSAGE_SIZE];
        TEXT_FORMAT(problem, "line %d gives it another value; keep one of the two", *set_on_line);
        set_error(parser, parser->line_number, setting->key, problem);
    }
    *set_on_line = parser->line_number;
}

static void set_unknown_key_error(struct parser *parser, const char *key) {
    // Only the first error is reported, so skip the slow search for a similar key after that.
    if (parser->error_line > 0)
        return;
    char problem[SETTINGS_ERROR_SIZE];
    setting_suggest(key, problem);
    set_error(parser, parser->line_number, NULL, problem);
}

static int on_key(void *context, const char *section, const char *name, const char *cut_value) {
    (void)cut_value;
    struct parser *parser = context;
    char heading[64], key[256];
    TEXT_SET(heading, strchr(name, '.') ? "" : section);
    const char *prefix = setting_unquote(heading);
    TEXT_FORMAT(key, "%s%s%s", prefix, *prefix ? "." : "", name);

    const struct setting *setting = setting_find(key);
    char *value = strpbrk(parser->line, "=:") + 1;
    if (!setting) {
        set_unknown_key_error(parser, key);
    } else if (setting_is_list(setting)) {
        parser->open_list = setting;
        parser->list_indent = parser->indent;
        add_to_list(parser, value);
    } else {
        apply_single_value(parser, setting, value);
    }
    return true;
}

// Replaces each occurrence of `invisible` with spaces. Pasted text can contain no-break spaces, and
// concatenated files byte order marks.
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
        set_error(&parser, bad_line, NULL,
                  "expected \"[section]\" or \"key = value\"; start a comment with #");
    return parser.error_line != 0 ? -EINVAL : 0;
}
