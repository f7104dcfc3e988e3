#include "common/log.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

enum { LINE_SIZE = 1024 };

static int threshold = LOG_INFO;
static bool never_wait;
static atomic_long dropped;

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

void log_never_wait(void) {
    never_wait = true;
}

// Polls, because O_NONBLOCK would also affect the parent, which shares the descriptor. A pipe that
// is writable at all has room for a whole line.
static bool has_room(void) {
    return !never_wait || poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) != 0;
}

static void write_line(int priority, const char *line) {
    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

void log_catch_up(void) {
    if (dropped == 0 || !has_room())
        return;
    char line[LINE_SIZE];
    TEXT_FORMAT(line, "dropped %ld lines of this log, because nothing was reading it",
                atomic_exchange(&dropped, 0));
    write_line(LOG_WARNING, line);
}

void log_line(int priority, const char *format, ...) {
    if (priority > threshold)
        return;
    char line[LINE_SIZE];
    TEXT_FORMAT_VARARGS(line, sizeof line, format);

    log_catch_up();
    if (has_room())
        write_line(priority, line);
    else
        dropped++;
}

int log_errno(int error, const char *format, ...) {
    char line[LINE_SIZE];
    TEXT_FORMAT_VARARGS(line, sizeof line, format);

    log_error("%s: %s", line, strerror(-error));
    return error;
}
