#include "monitor/store/load.h"

#include <errno.h>

#include "monitor/store/format.h"

int stored_load(struct node *node, struct verdict_files *files, struct moment now) {
    char cause[MESSAGE_SIZE] = "cannot load the stored verdicts";
    CLEANUP(freep) char *text = NULL;
    const int error = verdict_files_read(files, &text, cause) ?: stored_restore(node, text, now);
    if (error == 0 || error == -ENOENT)
        return error;
    files->set_aside_suffix = error == -EBADMSG ? "damaged" : "unread";
    if (error == -EBADMSG)
        TEXT_FORMAT(node->lost_verdicts,
                    "the verdicts in %.100s were damaged and are set aside, so earlier failures, "
                    "strikes and holds are lost; the node is unknown until `gpuvet clear --all`",
                    files->folder);
    else
        TEXT_FORMAT(node->lost_verdicts,
                    "%s; the node is unknown, and nothing is stored, until they can be read or "
                    "`gpuvet clear --all` sets them aside",
                    cause);
    return error;
}
