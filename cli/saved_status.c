#include "cli/saved_status.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/document.h"
#include "monitor/node.h"

// The record of a long burn has about a third of a MiB for each GPU.
enum { MAX_STATUS_BYTES = 48 << 20, KNOWN_SCHEMA = 1 };

#define FAIL(error, ...) (text_format(error, MESSAGE_SIZE, __VA_ARGS__), NULL)

static bool is_status(const json_t *json) {
    EACH_IN (gpu, json, "gpus")
        if (!*text_at(gpu, "id"))
            return false;
    return json_is_array(json_object_get(json, "gpus")) &&
           length_at(json, "gpus") <= MAX_KNOWN_GPUS && *text_at(json, "host") &&
           *text_at(json, "state");
}

json_t *saved_status_parse(FILE *file, char error[MESSAGE_SIZE]) {
    json_auto_t *json = NULL;
    char why[MESSAGE_SIZE];
    const int result = file_read_json(file, MAX_STATUS_BYTES, &json, why);
    if (result == -EFBIG)
        return FAIL(error, "it is over %d MiB, which no status is", MAX_STATUS_BYTES >> 20);
    if (result == -EBADMSG)
        return FAIL(error, "it is not JSON: %s", why);
    if (result < 0)
        return FAIL(error, "cannot read it: %s", strerror(-result));
    if (count_at(json, "schema") > KNOWN_SCHEMA)
        return FAIL(error, "it is from a later gpuvet, whose schema this one cannot read");
    if (!is_status(json))
        return FAIL(error, "it is not the --json of `gpuvet status`, `run` or `burn`");
    return TAKE(json);
}

json_t *saved_status_load(const char *path, char error[MESSAGE_SIZE]) {
    // Opening a named pipe that nobody writes to would wait for ever.
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 ? fdopen(fd, "r") : NULL;
    if (!file)
        return FAIL(error, "cannot read it: %s", strerror(errno));
    const int first = getc(file);
    if (first == EOF)
        return ferror(file)
                   ? FAIL(error, "cannot read it: %s", strerror(errno))
                   : FAIL(error, "it is empty, so the command that wrote it did not finish");
    ungetc(first, file);
    return saved_status_parse(file, error);
}
