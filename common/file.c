#include "common/file.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};

static bool starts_with_mark(const char *bytes, size_t size) {
    return size >= sizeof byte_order_mark &&
           memcmp(bytes, byte_order_mark, sizeof byte_order_mark) == 0;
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
    if (starts_with_mark(bytes, size))
        memmove(bytes, bytes + sizeof byte_order_mark, size + 1 - sizeof byte_order_mark);
    *text = TAKE(bytes);
    return 0;
}

struct json_reader {
    FILE *file;
    size_t total, limit;
};

// Feeds the parser, and blanks the byte order mark that some editors put first.
static size_t read_chunk(void *buffer, size_t size, void *context) {
    struct json_reader *reader = context;
    const size_t got = reader->total > reader->limit ? 0 : fread(buffer, 1, size, reader->file);
    if (reader->total == 0 && starts_with_mark(buffer, got))
        memset(buffer, ' ', sizeof byte_order_mark);
    reader->total += got;
    return got;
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
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (size_t)status.st_size > limit)
        return -EFBIG;

    // Other tools rewrite 8 as 8.0 and 1e21 as digits, so all numbers are parsed as reals.
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
    struct json_reader reader = {.file = file, .limit = limit};
    json_error_t problem;
    json_auto_t *parsed = json_load_callback(read_chunk, &reader, flags, &problem);
    if (ferror(file))
        return -errno;
    if (reader.total > limit)
        return -EFBIG;
    if (!parsed) {
        text_format(why, MESSAGE_SIZE, "line %d: %s", problem.line, problem.text);
        return -EBADMSG;
    }
    restore_integers(parsed);
    *json = TAKE(parsed);
    return 0;
}
