// Reads whole files that people write or save, up to a limit.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/text.h"

DEFINE_CLEANUP(FILE *, fclose)

// The length of the byte order mark that starts `text`, or 0.
size_t file_mark_length(const char *text);

// Gives the text of a regular file, without a byte order mark, to be freed. Returns -EFBIG past
// `limit` bytes, and -EILSEQ if it has a NUL, as UTF-16 does.
int file_read_text(const char *path, size_t limit, char **text);

// Parses the one document in a command's saved output, which may be a pipe and may have log lines
// mixed in. Whole numbers become integers, however they are written. Returns -EFBIG past `limit`
// bytes, or -EBADMSG with the cause in `why`.
int file_read_json(FILE *file, size_t limit, json_t **json, char why[MESSAGE_SIZE]);
