#include "monitor/this_node.h"

#include <string.h>
#include <sys/random.h>

static void make_absolute(char path[PATH_MAX]) {
    CLEANUP(freep) char *folder = *path && *path != '/' ? realpath(".", NULL) : NULL;
    CLEANUP(freep) char *relative = folder ? strdup(path) : NULL;
    if (relative)
        text_format(path, PATH_MAX, "%s/%s", folder, relative);
}

void settings_make_paths_absolute(struct settings *settings) {
    make_absolute(settings->sim_node);
    make_absolute(settings->sysfs);
}

struct node *node_new_local(const struct settings *settings) {
    const struct moment now = moment_now(0);
    uint64_t entropy = 0;
    // Early in a boot the kernel may have no random bytes yet, so fall back on the time.
    if (getrandom(&entropy, sizeof entropy, GRND_NONBLOCK) < 0)
        entropy = (uint64_t)now.wall;
    struct node *node = node_new(settings, entropy, now);
    if (node) {
        settings_make_paths_absolute(&node->settings);
        boot_id_read(node->boot_id);
    }
    return node;
}
