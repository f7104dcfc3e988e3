// Reads a status document that came from somewhere else, and from any release.
#pragma once

#include "common/file.h"

// Each returns a new document, or NULL with the cause in `error`.
json_t *saved_status_parse(FILE *file, char error[MESSAGE_SIZE]);
json_t *saved_status_load(const char *path, char error[MESSAGE_SIZE]);
