#include "daemon/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/disk_thread.h"
#include "daemon/state_folder.h"
#include "history/file.h"
#include "monitor/store/format.h"
#include "monitor/store/load.h"

enum {
    RETRY_DELAY_MS = 5000,
    // How long to wait before rewriting files that someone else deleted or replaced, so that they
    // can finish.
    REWRITE_DELAY_MS = 500,
};

struct file_contents {
    int64_t revision;
    char text[];
};

struct write_result {
    int64_t revision;
    int error;
};

struct store {
    // Used only by the main thread's event loop.
    struct node *node;
    void (*on_saved)(void *context);
    void *context;
    char *last; // the text that was last passed to the writing thread
    int64_t last_revision, unchanged_until_revision, saved_revision;
    bool failing;

    // Used by both threads, and protected by `thread.lock`.
    struct disk_thread thread;
    struct file_contents *pending;    // the newest contents that are still to be written
    struct write_result write_result; // the result of the latest write

    // Used only by the writing thread.
    struct state_folder folder;
    struct verdict_files files;
};

static struct file_contents *pending_swap(struct store *store, struct file_contents *next) {
    pthread_mutex_lock(&store->thread.lock);
    struct file_contents *before = store->pending;
    store->pending = next;
    pthread_mutex_unlock(&store->thread.lock);
    return before;
}

static int contents_write(struct store *store, struct file_contents *contents) {
    int error =
        state_folder_lock(&store->folder) ?: verdict_files_write(&store->files, contents->text);
    // The disk is full. Try again with only the GPUs' health, leaving out the last test results and
    // the queue of changes, which grows while the history cannot be written.
    if (error == -ENOSPC || error == -EDQUOT) {
        stored_cut_to_essentials(contents->text);
        error = verdict_files_write(&store->files, contents->text);
    }
    pthread_mutex_lock(&store->thread.lock);
    store->write_result = (struct write_result){contents->revision, error};
    const bool outdated = store->pending;
    pthread_mutex_unlock(&store->thread.lock);
    disk_thread_notify_loop(&store->thread);
    // The file is kept in two copies, and each write replaces one. Write the second too, so that
    // nothing is lost if either is damaged.
    if (error >= 0 && !outdated)
        verdict_files_write(&store->files, contents->text);
    return error;
}

// Returns when woken, after `timeout` ms (-1 for never), or soon after someone changes the files.
static void wait_for_work(struct store *store, int timeout) {
    while (!disk_thread_wait(&store->thread, store->folder.watcher, timeout))
        if (state_folder_read_changes(&store->folder))
            timeout = (int)max64(timeout, REWRITE_DELAY_MS);
}

static void *thread_main(void *context) {
    struct store *store = context;
    CLEANUP(freep) struct file_contents *latest = NULL;
    int error = 0;
    for (bool last_pass = false; !last_pass;) {
        wait_for_work(store, error < 0 ? RETRY_DELAY_MS : -1);
        last_pass = store->thread.stopping;
        struct file_contents *next = pending_swap(store, NULL);
        if (next) {
            free(latest);
            latest = next;
        }
        if (latest && (next || error < 0 || !verdict_files_are_intact(&store->files)))
            error = contents_write(store, latest);
    }
    return NULL;
}

static void storage_problem_update(struct store *store, int error) {
    char *problem = store->node->problems[PROBLEM_STORAGE];
    if (error < 0) {
        text_format(problem, sizeof store->node->problems[0],
                    "cannot store verdicts in %.300s, so a restart would lose them: %s",
                    store->files.folder,
                    error == -EBUSY ? "another gpuvetd has taken the folder" : strerror(-error));
        if (!store->failing)
            log_error("%s", problem);
    } else if (store->failing) {
        problem[0] = '\0';
        log_info("verdicts are being stored again");
    }
    store->failing = error < 0;
}

static void on_write_finished(void *context) {
    struct store *store = context;
    pthread_mutex_lock(&store->thread.lock);
    const struct write_result write_result = store->write_result;
    pthread_mutex_unlock(&store->thread.lock);
    store->saved_revision = write_result.revision;
    storage_problem_update(store, write_result.error);
    store->on_saved(store->context);
}

void store_save(struct store *store) {
    store->node->storing |= !*store->node->lost_verdicts;
    CLEANUP(freep) char *text = store->node->storing ? stored_format(store->node) : NULL;
    store->unchanged_until_revision = store->node->revision;
    const bool changed = text && (!store->last || strcmp(text, store->last) != 0);
    struct file_contents *contents = changed ? malloc(sizeof *contents + strlen(text) + 1) : NULL;
    if (!contents)
        return;
    contents->revision = store->last_revision = store->node->revision;
    memcpy(contents->text, text, strlen(text) + 1);
    free(store->last);
    store->last = TAKE(text);

    free(pending_swap(store, contents));
    disk_thread_wake(&store->thread);
}

int64_t store_saved_revision(const struct store *store) {
    return store->saved_revision == store->last_revision ? store->unchanged_until_revision
                                                         : store->saved_revision;
}

const char *store_explain_unsaved(const struct store *store, int64_t revision) {
    if (!store->node->storing)
        return store->node->lost_verdicts;
    if (store->failing)
        return store->node->problems[PROBLEM_STORAGE];
    return store_saved_revision(store) < revision ? "the disk has not answered yet" : NULL;
}

static bool history_file_exists(const char *folder) {
    struct history_file history;
    return history_file_init(&history, folder) >= 0 && access(history.path, F_OK) == 0;
}

static void store_load(struct store *store) {
    struct node *node = store->node;
    const int error = stored_load(node, &store->files, moment_now(0));
    // If the files could not be read but are not damaged, do not overwrite them. Another release,
    // or a daemon with other permissions, may still be able to read them.
    node->storing = error == 0 || error == -ENOENT || error == -EBADMSG;
    if (*node->lost_verdicts)
        log_error("%s", node->lost_verdicts);
    else if (error == -ENOENT && history_file_exists(store->files.folder))
        log_warning("%s has a history but no verdicts, so any earlier failures, strikes and holds "
                    "are lost",
                    store->files.folder);
}

static void store_release(struct store *store) {
    state_folder_close(&store->folder);
    free(store->last);
    free(store);
}

int store_new(sd_event *loop, struct node *node, void (*on_saved)(void *context), void *context,
              struct store **store) {
    struct store *made = malloc(sizeof *made);
    if (!made)
        return log_errno(-ENOMEM, "cannot open the stored verdicts");
    *made = (struct store){.node = node, .on_saved = on_saved, .context = context};
    memcpy(made->files.folder, node->settings.state_dir, sizeof made->files.folder);
    made->folder = state_folder_at(made->files.folder);
    int error = state_folder_lock(&made->folder);
    if (error < 0) {
        log_error("another gpuvetd is already using %s; stop it, or set another daemon.state_dir",
                  made->files.folder);
    } else {
        store_load(made);
        error = disk_thread_start(&made->thread, loop, thread_main, on_write_finished, made);
        if (error < 0)
            log_errno(error, "cannot start the thread that stores verdicts");
    }
    if (error < 0)
        store_release(made);
    else
        *store = made;
    return error;
}

void store_free(struct store *store) {
    if (!store)
        return;
    if (disk_thread_stop(&store->thread))
        store_release(store);
    else
        log_warning("the disk is not answering, so the latest verdicts may not be stored");
}
