// Text for people: 80 columns wide, and in colour only on a terminal. Control characters are
// replaced in all that is printed.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/text.h"

enum { COLUMNS = 80 };

enum colour { PLAIN, BOLD, FAINT, GREEN, YELLOW, RED, MAGENTA };

// Whether `fd` is a terminal that understands escape codes.
bool is_terminal(int fd);

// Continues the line, wrapping at spaces to column `indent`.
void print_words(enum colour colour, int indent, const char *format, ...) PRINTF_LIKE(3, 4);
void end_line(void);

// A table's cell, cut to `width`. The next one starts two columns after it. A negative width
// aligns to the right, and 0 takes the rest of the line.
void print_cell(enum colour colour, int width, const char *format, ...) PRINTF_LIKE(3, 4);

// Whole lines. A field is a label and its wrapped text, and is left out if that is empty.
void print_paragraph(enum colour colour, const char *format, ...) PRINTF_LIKE(2, 3);
void print_field(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);
// Wraps with backslashes, so that the command can be pasted.
void print_command_field(const char *label, const char *command);

void print_json(const json_t *json);
