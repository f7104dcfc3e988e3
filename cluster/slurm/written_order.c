#include "cluster/slurm/written_order.h"

#include <fnmatch.h>
#include <string.h>

#include "common/file.h"

#define HEX_DIGITS DIGITS "abcdefABCDEF"

enum { MAX_FILE_BYTES = 1 << 20 };

static char *strip_comment_and_blanks(char *line) {
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, "#");
    while (length > 0 && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

// A device file, or an address, a UUID or an index.
static bool is_one_gpu(const char *line) {
    if (strlen(line) >= HOSTLIST_NAME_SIZE)
        return false;
    if (*line == '/')
        return line[1] && !strpbrk(line, BLANKS ",");
    line += strncmp(line, "GPU-", 4) == 0 ? 4 : strncmp(line, "0x", 2) == 0 ? 2 : 0;
    return strspn(line, HEX_DIGITS) > 0 && !line[strspn(line, HEX_DIGITS ":.-")];
}

static bool mentions_a_gpu(const char *line) {
    return strstr(line, "/dev/") || fnmatch("*:[[:xdigit:]][[:xdigit:]].*", line, 0) == 0;
}

static int add_gpu(const char *path, const char *name, struct gpu_order *order, char *error) {
    for (int32_t i = 0; i < order->count; i++)
        if (strcmp(order->names[i], name) == 0)
            return REFUSE(error, "%s names %s twice", path, name);
    if (order->count == MAX_GPUS)
        return REFUSE(error, "%s names over %d GPUs", path, MAX_GPUS);
    TEXT_SET(order->names[order->count++], name);
    return 0;
}

int written_order_read(const char *path, struct gpu_order *order, char error[SETTINGS_ERROR_SIZE]) {
    CLEANUP(freep) char *text = NULL;
    const int result = file_read_text(path, MAX_FILE_BYTES, &text);
    if (result < 0)
        return REFUSE(error, "cannot read %s: %s", path, strerror(-result));

    order->count = 0;
    char *rest = text;
    for (int number = 1; rest; number++) {
        const char *line = strip_comment_and_blanks(strsep(&rest, "\n"));
        // The first line may be a heading. To skip any other would renumber the GPUs after it.
        if (!*line || (number == 1 && !is_one_gpu(line) && !mentions_a_gpu(line)))
            continue;
        if (!is_one_gpu(line))
            return REFUSE(error, "line %d of %s is not one GPU's device file or id", number, path);
        if (add_gpu(path, line, order, error) < 0)
            return -EINVAL;
    }
    return order->count > 0 ? 0 : REFUSE(error, "%s names no GPU", path);
}
