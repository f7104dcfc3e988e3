#include "common/log.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

enum { LINE_SIZE = 1024 };

static int threshold = LOG_INFO;

// A shell that a service started inherits JOURNAL_STREAM, so its presence alone says nothing.
static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char ours[48];
    TEXT_FORMAT(ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

void log_set_threshold(int priority) {
    threshold = priority;
}

void log_line(int priority, const char *format, ...) {
    if (priority > threshold)
        return;
    char line[LINE_SIZE];
    va_list values;
    va_start(values, format);
    text_vformat(line, sizeof line, format, values);
    va_end(values);

    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

int log_errno(int error, const char *format, ...) {
    char line[LINE_SIZE];
    va_list values;
    va_start(values, format);
    text_vformat(line, sizeof line, format, values);
    va_end(values);

    log_error("%s: %s", line, strerror(-error));
    return error;
}
