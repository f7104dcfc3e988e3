#include "cli/terminal.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = 2048, LABEL_COLUMN = 2, FIELD_COLUMN = 12, CELL_GAP = 2 };

#define FORMAT_ARGUMENTS(text, format)                                                             \
    char text[TEXT_SIZE];                                                                          \
    va_list values;                                                                                \
    va_start(values, format);                                                                      \
    text_vformat(text, sizeof(text), format, values);                                              \
    va_end(values)

// Spaces are owed until something follows them, so that no line ends in one.
static int column, owed_spaces;

bool is_terminal(int fd) {
    const char *kind = getenv("TERM");
    return isatty(fd) && kind && strcmp(kind, "dumb") != 0;
}

static bool in_colour(void) {
    static int answer = -1;
    if (answer < 0) {
        const char *refusal = getenv("NO_COLOR");
        answer = is_terminal(STDOUT_FILENO) && !(refusal && *refusal);
    }
    return answer;
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static int width_of(const char *text, size_t length) {
    int width = 0;
    for (size_t i = 0; i < length; i++)
        width += !continues_character(text[i]);
    return width;
}

static void put(enum colour colour, const char *text, size_t length) {
    static const char *const codes[] = {[BOLD] = "1",      [FAINT] = "2",  [GREEN] = "32",
                                        [YELLOW] = "1;33", [RED] = "1;31", [MAGENTA] = "1;35"};
    if (length == 0)
        return;
    printf("%*s", owed_spaces, "");
    if (colour != PLAIN && in_colour())
        printf("\033[%sm%.*s\033[0m", codes[colour], (int)length, text);
    else
        fwrite(text, 1, length, stdout);
    column += owed_spaces + width_of(text, length);
    owed_spaces = 0;
}

static void move_to(int target) {
    owed_spaces = target > column ? target - column : column > 0;
}

void end_line(void) {
    putchar('\n');
    column = owed_spaces = 0;
}

// Keeps a `command` on one line where it fits on one.
static size_t word_length(const char *text, int room) {
    const char *closing = *text == '`' ? strchr(text + 1, '`') : NULL;
    const char *last = closing && closing - text < room - 2 ? closing : text;
    return (size_t)(last - text) + strcspn(last, " ");
}

static void wrap(enum colour colour, int indent, const char *text) {
    while (*text) {
        const size_t spaces = strspn(text, " ");
        const size_t length = word_length(text + spaces, COLUMNS - indent);
        owed_spaces += (int)spaces;
        if (column > indent && column + owed_spaces + width_of(text + spaces, length) > COLUMNS) {
            end_line();
            move_to(indent);
        }
        put(colour, text + spaces, length);
        text += spaces + length;
    }
}

void print_words(enum colour colour, int indent, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    if (column + owed_spaces < indent && column == 0)
        move_to(indent);
    wrap(colour, indent, text);
}

void print_cell(enum colour colour, int width, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    const int start = column + owed_spaces;
    const int room = width == 0 ? COLUMNS - start : abs(width);
    size_t length = strlen(text);
    const bool cut = width_of(text, length) > room;
    while (cut && length > 0 &&
           (continues_character(text[length]) || width_of(text, length) > room - 3))
        length--;

    if (width < 0 && !cut)
        owed_spaces += room - width_of(text, length);
    put(colour, text, length);
    put(colour, "...", cut ? 3 : 0);
    move_to(start + room + CELL_GAP);
}

void print_paragraph(enum colour colour, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    wrap(colour, 0, text);
    end_line();
}

static void start_field(const char *label) {
    move_to(LABEL_COLUMN);
    put(FAINT, label, strlen(label));
    move_to(FIELD_COLUMN);
}

void print_field(const char *label, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    if (!*text)
        return;
    start_field(label);
    wrap(PLAIN, FIELD_COLUMN, text);
    end_line();
}

// Up to the next option, but never to a place inside quotes.
static size_t argument_length(const char *command) {
    size_t length = 1;
    for (bool quoted = false; command[length]; length++) {
        if (!quoted && strncmp(command + length, " --", 3) == 0)
            break;
        if (!quoted && command[length] == '\\' && command[length + 1])
            length++;
        else if (command[length] == '\'')
            quoted = !quoted;
    }
    return length;
}

void print_command_field(const char *label, const char *command) {
    char text[TEXT_SIZE];
    TEXT_SET(text, command);
    if (!*text)
        return;
    start_field(label);
    for (const char *rest = text; *rest;) {
        const size_t length = argument_length(rest);
        if (rest != text && column + width_of(rest, length) > COLUMNS - 2) {
            put(PLAIN, " \\", 2);
            end_line();
            move_to(FIELD_COLUMN + 1);
        }
        put(BOLD, rest, length);
        rest += length;
    }
    end_line();
}

void print_json(const json_t *json) {
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    putchar('\n');
}
