#include "daemon/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/disk_thread.h"
#include "daemon/state_folder.h"
#include "history/file.h"
#include "monitor/store/files.h"
#include "monitor/store/format.h"

enum {
    RETRY_DELAY_MS = 5000,
    // Whoever is deleting or replacing the folder gets time to finish.
    MEND_DELAY_MS = 500,
};

struct snapshot {
    int64_t revision;
    char text[];
};

struct receipt {
    int64_t revision;
    int error;
};

struct store {
    // The loop's own.
    struct node *node;
    void (*settled)(void *context);
    void *context;
    char *last; // what was last handed to the thread
    int64_t last_revision, same_until_revision, settled_revision;
    bool failing;

    // Shared, under the thread's lock.
    struct disk_thread thread;
    struct snapshot *pending; // the newest that the thread has not taken
    struct receipt receipt;   // for its latest write

    // The thread's own.
    struct state_folder folder;
    struct verdict_files files;
};

static struct snapshot *swap_pending(struct store *store, struct snapshot *next) {
    pthread_mutex_lock(&store->thread.lock);
    struct snapshot *before = store->pending;
    store->pending = next;
    pthread_mutex_unlock(&store->thread.lock);
    return before;
}

static int write_snapshot(struct store *store, const struct snapshot *snapshot) {
    const int error =
        state_folder_claim(&store->folder) ?: verdict_files_write(&store->files, snapshot->text);
    pthread_mutex_lock(&store->thread.lock);
    store->receipt = (struct receipt){snapshot->revision, error};
    const bool outdated = store->pending;
    pthread_mutex_unlock(&store->thread.lock);
    disk_thread_tell_loop(&store->thread);
    // The other copy too, so that later damage to either loses nothing.
    if (error >= 0 && !outdated)
        verdict_files_write(&store->files, snapshot->text);
    return error;
}

static void await_work(struct store *store, int timeout) {
    while (!disk_thread_wait(&store->thread, store->folder.watcher, timeout))
        if (state_folder_was_touched(&store->folder))
            timeout = (int)max64(timeout, MEND_DELAY_MS);
}

static void *keep_snapshots(void *context) {
    struct store *store = context;
    CLEANUP(freep) struct snapshot *latest = NULL;
    int error = 0;
    for (bool last_pass = false; !last_pass;) {
        await_work(store, error < 0 ? RETRY_DELAY_MS : -1);
        last_pass = store->thread.stopping;
        struct snapshot *next = swap_pending(store, NULL);
        if (next) {
            free(latest);
            latest = next;
        }
        if (latest && (next || error < 0 || !verdict_files_are_intact(&store->files)))
            error = write_snapshot(store, latest);
    }
    return NULL;
}

static void take_write_result(struct store *store, int error) {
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

static void on_receipt(void *context) {
    struct store *store = context;
    pthread_mutex_lock(&store->thread.lock);
    const struct receipt receipt = store->receipt;
    pthread_mutex_unlock(&store->thread.lock);
    store->settled_revision = receipt.revision;
    take_write_result(store, receipt.error);
    store->settled(store->context);
}

void store_save(struct store *store) {
    CLEANUP(freep) char *text = store->node->storing ? stored_format(store->node) : NULL;
    store->same_until_revision = store->node->revision;
    const bool changed = text && (!store->last || strcmp(text, store->last) != 0);
    struct snapshot *snapshot = changed ? malloc(sizeof *snapshot + strlen(text) + 1) : NULL;
    if (!snapshot)
        return;
    snapshot->revision = store->last_revision = store->node->revision;
    memcpy(snapshot->text, text, strlen(text) + 1);
    free(store->last);
    store->last = TAKE(text);

    free(swap_pending(store, snapshot));
    disk_thread_wake(&store->thread);
}

int64_t store_settled_revision(const struct store *store) {
    return store->settled_revision == store->last_revision ? store->same_until_revision
                                                           : store->settled_revision;
}

static bool has_history(const char *folder) {
    struct history_file history;
    return history_file_init(&history, folder) >= 0 && access(history.path, F_OK) == 0;
}

static void load(struct store *store) {
    struct node *node = store->node;
    char *problem = node->problems[PROBLEM_STORAGE];
    char cause[MESSAGE_SIZE] = "cannot load the stored verdicts";
    CLEANUP(freep) char *text = NULL;
    int error = verdict_files_read(&store->files, &text, cause);
    if (error >= 0)
        error = stored_restore(node, text, moment_now(0));

    node->storing = error >= 0 || error == -ENOENT || error == -EBADMSG;
    if (error == -EBADMSG) {
        verdict_files_set_aside(&store->files);
        text_format(problem, sizeof node->problems[0],
                    "the verdicts in %.300s were damaged and are set aside, so earlier failures, "
                    "strikes and holds are lost",
                    store->files.folder);
    } else if (!node->storing) {
        text_format(problem, sizeof node->problems[0],
                    "%s; they are left untouched, and none are stored", cause);
    }
    if (*problem)
        log_error("%s", problem);
    else if (error == -ENOENT && has_history(store->files.folder))
        log_warning("%s has a history but no verdicts, so any earlier failures, strikes and holds "
                    "are lost",
                    store->files.folder);
}

static void release(struct store *store) {
    state_folder_close(&store->folder);
    free(store->last);
    free(store);
}

int store_new(sd_event *loop, struct node *node, void (*settled)(void *context), void *context,
              struct store **store) {
    struct store *made = malloc(sizeof *made);
    if (!made)
        return log_errno(-ENOMEM, "cannot open the stored verdicts");
    *made = (struct store){.node = node, .settled = settled, .context = context};
    memcpy(made->files.folder, node->settings.state_dir, sizeof made->files.folder);
    made->folder = state_folder_at(made->files.folder);
    int error = state_folder_claim(&made->folder);
    if (error < 0) {
        log_error("another gpuvetd is already using %s; stop it, or set another daemon.state_dir",
                  made->files.folder);
    } else {
        load(made);
        error = disk_thread_start(&made->thread, loop, keep_snapshots, on_receipt, made);
        if (error < 0)
            log_errno(error, "cannot start the thread that stores verdicts");
    }
    if (error < 0)
        release(made);
    else
        *store = made;
    return error;
}

void store_free(struct store *store) {
    if (!store)
        return;
    if (disk_thread_stop(&store->thread))
        release(store);
    else
        log_warning("the disk does not answer, so the latest verdicts may not be stored");
}
