#include "common/file.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

#define REFUSE(why, ...) (text_format(why, MESSAGE_SIZE, __VA_ARGS__), -EBADMSG)

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

size_t file_mark_length(const char *text) {
    return starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

int file_read_text(const char *path, size_t limit, char **text) {
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    if ((size_t)status.st_size > limit)
        return -EFBIG;
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    CLEANUP(freep) char *bytes = file ? calloc((size_t)status.st_size + 1, 1) : NULL;
    if (!bytes)
        return -errno;
    const size_t size = fread(bytes, 1, (size_t)status.st_size, file);
    if (ferror(file))
        return -errno;
    if (strlen(bytes) != size)
        return -EILSEQ;
    const size_t mark = file_mark_length(bytes);
    memmove(bytes, bytes + mark, size + 1 - mark);
    *text = TAKE(bytes);
    return 0;
}

static int read_rest(FILE *file, size_t limit, char **text, size_t *size) {
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (size_t)status.st_size > limit)
        return -EFBIG;
    for (size_t room = BUFSIZ;; room = MIN(2 * room, limit + 1)) {
        char *more = realloc(*text, room + 1);
        if (!more)
            return -ENOMEM;
        *text = more;
        *size += fread(more + *size, 1, room - *size, file);
        more[*size] = '\0';
        if (*size > limit)
            return -EFBIG;
        if (*size < room)
            return ferror(file) ? -errno : 0;
    }
}

static char *next_line(char *line) {
    char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

// Whether JSON starts or ends here. A log line may start with "[WARN]" or "[ 1.5]".
static bool is_edge_of_json(const char *line) {
    return *line == '{' || *line == '}' || (*line == '[' && strchr("]{\r\n", line[1]));
}

// Overwrites with spaces, so that errors keep their line numbers, all lines before the JSON, and
// our own log's lines within it, where a container's log may put them. Fails if there is no JSON.
static int blank_log_lines(char *text, char why[MESSAGE_SIZE]) {
    bool begun = is_edge_of_json(text + strspn(text, BLANKS));
    text_format(why, MESSAGE_SIZE, "it is blank");
    for (char *line = text; *line; line = next_line(line)) {
        const size_t length = strcspn(line, "\r\n");
        begun |= is_edge_of_json(line);
        if (!begun && length > 0)
            text_format(why, MESSAGE_SIZE, "its last line is \"%.*s\"",
                        (int)MIN(length, MESSAGE_SIZE), line);
        if (!begun || starts_with(line, "gpuvet: "))
            memset(line, ' ', strcspn(line, "\n"));
    }
    return begun ? 0 : -EBADMSG;
}

static bool has_more_json(char *rest) {
    for (char *line = rest + strspn(rest, BLANKS); *line; line = next_line(line))
        if (is_edge_of_json(line))
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth.
static void restore_integers(json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        restore_integers(json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        json_t *value = json_object_iter_value(at);
        const double real = json_real_value(value);
        if (json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53)
            json_object_iter_set_new(json, at, json_integer((json_int_t)real));
        else
            restore_integers(value);
    }
}

int file_read_json(FILE *file, size_t limit, json_t **json, char why[MESSAGE_SIZE]) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    const int result = read_rest(file, limit, &bytes, &size);
    if (result < 0)
        return result;
    if (strlen(bytes) != size)
        return REFUSE(why, "it has a NUL byte, as UTF-16 does; save it as UTF-8");
    char *text = bytes + file_mark_length(bytes);
    if (blank_log_lines(text, why) < 0)
        return -EBADMSG;

    // Other tools rewrite 8 as 8.0 and 1e21 as digits, so all numbers are parsed as reals.
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_DISABLE_EOF_CHECK;
    json_error_t problem;
    json_auto_t *parsed = json_loads(text, flags, &problem);
    if (!parsed)
        return REFUSE(why, "line %d: %s", problem.line, problem.text);
    if (has_more_json(text + problem.position))
        return REFUSE(why, "a second document follows the first; give each a file of its own");
    restore_integers(parsed);
    *json = TAKE(parsed);
    return 0;
}
