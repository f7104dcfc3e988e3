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

// Spaces are written only once text follows them, so that no line ends in one.
static int column, pending_spaces;

bool is_terminal(int fd) {
    const char *kind = getenv("TERM");
    return isatty(fd) && kind && strcmp(kind, "dumb") != 0;
}

static bool use_colour(void) {
    static int answer = -1;
    if (answer < 0) {
        const char *no_color = getenv("NO_COLOR");
        answer = is_terminal(STDOUT_FILENO) && !(no_color && *no_color);
    }
    return answer;
}

static bool is_utf8_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

static int width_of(const char *text, size_t length) {
    int width = 0;
    for (size_t i = 0; i < length; i++)
        width += !is_utf8_continuation(text[i]);
    return width;
}

static void write_text(enum colour colour, const char *text, size_t length) {
    static const char *const codes[] = {[BOLD] = "1",      [FAINT] = "2",  [GREEN] = "32",
                                        [YELLOW] = "1;33", [RED] = "1;31", [MAGENTA] = "1;35"};
    if (length == 0)
        return;
    printf("%*s", pending_spaces, "");
    if (colour != PLAIN && use_colour())
        printf("\033[%sm%.*s\033[0m", codes[colour], (int)length, text);
    else
        fwrite(text, 1, length, stdout);
    column += pending_spaces + width_of(text, length);
    pending_spaces = 0;
}

static void move_to_column(int target) {
    pending_spaces = target > column ? target - column : column > 0;
}

void end_line(void) {
    putchar('\n');
    column = pending_spaces = 0;
}

// A `command` in backticks counts as one word if it fits in `room`, so that it is not wrapped.
static size_t word_length(const char *text, int room) {
    const char *closing = *text == '`' ? strchr(text + 1, '`') : NULL;
    const char *last = closing && closing - text < room - 2 ? closing : text;
    return (size_t)(last - text) + strcspn(last, " ");
}

static void write_wrapped(enum colour colour, int indent, const char *text) {
    while (*text) {
        const size_t spaces = strspn(text, " ");
        const size_t length = word_length(text + spaces, COLUMNS - indent);
        pending_spaces += (int)spaces;
        if (column > indent &&
            column + pending_spaces + width_of(text + spaces, length) > COLUMNS) {
            end_line();
            move_to_column(indent);
        }
        write_text(colour, text + spaces, length);
        text += spaces + length;
    }
}

void print_words(enum colour colour, int indent, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    if (column + pending_spaces < indent && column == 0)
        move_to_column(indent);
    write_wrapped(colour, indent, text);
}

void print_cell(enum colour colour, int width, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    const int start = column + pending_spaces;
    const int room = width == 0 ? COLUMNS - start : abs(width);
    size_t length = strlen(text);
    const bool cut = width_of(text, length) > room;
    while (cut && length > 0 &&
           (is_utf8_continuation(text[length]) || width_of(text, length) > room - 3))
        length--;

    if (width < 0 && !cut)
        pending_spaces += room - width_of(text, length);
    write_text(colour, text, length);
    write_text(colour, "...", cut ? 3 : 0);
    move_to_column(start + room + CELL_GAP);
}

void print_paragraph(enum colour colour, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    write_wrapped(colour, 0, text);
    end_line();
}

static void start_field(const char *label) {
    char text[TEXT_SIZE];
    TEXT_SET(text, label);
    move_to_column(LABEL_COLUMN);
    write_text(FAINT, text, strlen(text));
    move_to_column(FIELD_COLUMN);
}

void print_field(const char *label, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    if (!*text)
        return;
    start_field(label);
    write_wrapped(PLAIN, FIELD_COLUMN, text);
    end_line();
}

// The length up to the next " --" that is outside quotes, where the line may be broken.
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
            write_text(PLAIN, " \\", 2);
            end_line();
            move_to_column(FIELD_COLUMN + 1);
        }
        write_text(BOLD, rest, length);
        rest += length;
    }
    end_line();
}

void print_json(const json_t *json) {
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    putchar('\n');
}
