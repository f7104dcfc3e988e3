// The stored verdicts: as a file, and, since no mutation gets past its checksum, as the JSON in
// it.
#include <stdio.h>
#include <unistd.h>

#include "monitor/evaluate.h"
#include "monitor/status.h"
#include "monitor/store/files.h"
#include "monitor/store/format.h"
#include "tests/fuzz/fuzz.h"

static void read_as_file(const uint8_t *data, size_t size) {
    struct verdict_files files = {0};
    TEXT_FORMAT(files.folder, "%s/gpuvet-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    char path[PATH_MAX], error[MESSAGE_SIZE] = "";
    TEXT_FORMAT(path, "%s/verdicts.0", mkdtemp(files.folder));
    FILE *file = fopen(path, "we");
    assert(file);
    fwrite(data, 1, size, file);
    fclose(file);

    CLEANUP(freep) char *stored = NULL;
    assert_explained(verdict_files_read(&files, &stored, error), error);
    unlink(path);
    rmdir(files.folder);
}

static struct node *restore(const char *stored) {
    static struct settings settings;
    char error[SETTINGS_ERROR_SIZE];
    if (!*settings.socket)
        settings_load(&(struct settings_source){"/dev/null", {"gpus.platform=sim"}, 1}, &settings,
                      error);

    const struct moment now = {.wall = 21000 * DAY, .steady = DAY};
    CLEANUP(node_freep) struct node *node = node_new(&settings, 1, now);
    TEXT_SET(node->boot_id, "this-boot");
    return stored_restore(node, stored, now) < 0 ? NULL : TAKE(node);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(freep) char *text = fuzz_text(data, size);
    if (*text != '{')
        read_as_file(data, size);
    CLEANUP(node_freep) struct node *node = restore(text);
    if (!node)
        return 0;

    // Whatever opens can be judged, shown, and stored so that it opens again.
    evaluate_node(node, node->last_change);
    json_auto_t *status = status_to_json(node, node->last_change);
    CLEANUP(freep) char *stored = stored_format(node);
    CLEANUP(node_freep) struct node *again = restore(stored);
    assert(status && again && again->gpu_count == node->gpu_count);
    return 0;
}
