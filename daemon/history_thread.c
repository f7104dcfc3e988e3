#include "daemon/history_thread.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#include "common/log.h"
#include "daemon/disk_thread.h"
#include "history/file.h"

enum {
    // How many queries may wait at once. The limit for TCP is lower, so that remote clients cannot
    // lock out local ones.
    MAX_TCP_QUERIES = 8,
    MAX_QUERIES = 32,
};

// While the disk is full or stuck, a new entry is dropped if this many are already waiting. Rarer
// kinds have higher limits, so that routine test results cannot push out the record of a fault.
static const int32_t backlog_limits[ENTRY_KIND_COUNT] = {
    [ENTRY_ROUND] = 2048, [ENTRY_SNAPSHOT] = 2048,   [ENTRY_DRIVER_EVENT] = 3072,
    [ENTRY_EVENT] = 4096, [ENTRY_FINDING] = 5120,    [ENTRY_START] = 5120,
    [ENTRY_STOP] = 5120,  [ENTRY_JOB_CHECKS] = 2048,
};

struct pending_query {
    STAILQ_ENTRY(pending_query) link;
    struct history_query query;
    struct http_request *request;
    // The query waits until every change up to the one with this id has been queued for writing.
    int64_t change_id;
    bool done;
    char *answer; // NULL if the query failed; `error` then says why
    char error[MESSAGE_SIZE];
};

struct history_thread {
    // Used only by the main thread's event loop.
    char problem[MESSAGE_SIZE];
    history_problem_handler *on_problem;
    void *context;

    // Used only by the thread that writes the history.
    struct history_file file;
    struct history_entries unwritten;

    // Used by both threads, and protected by `thread.lock`.
    struct disk_thread thread;
    struct history_entries queued;
    int32_t backlog; // the number of entries in `queued` and `unwritten` together
    int64_t added_change_id, written_change_id;
    STAILQ_HEAD(, pending_query) queries;
    int32_t query_count;
    int64_t retention;
    char write_error[MESSAGE_SIZE];
    bool write_due;
    // True if an entry was dropped for lack of room, which the event loop has reported as a
    // problem.
    bool dropped;
};

// Frees all entries in the list, and returns how many there were.
static int32_t entries_free(struct history_entries *entries) {
    int32_t count = 0;
    for (; !STAILQ_EMPTY(entries); count++) {
        struct history_entry *entry = STAILQ_FIRST(entries);
        STAILQ_REMOVE_HEAD(entries, link);
        history_entry_release(entry);
        free(entry);
    }
    return count;
}

// Wakes the event loop if the error from writing the history has appeared, changed or gone. The
// caller must hold the lock.
static void publish_write_error(struct history_thread *history) {
    if (!history->dropped && strcmp(history->write_error, history->file.error) == 0)
        return;
    history->dropped = false;
    TEXT_SET(history->write_error, history->file.error);
    disk_thread_notify_loop(&history->thread);
}

// Writes the queued entries to the history file, with the lock released meanwhile. After an I/O
// error the entries are kept for the next attempt.
static void write_queued_entries(struct history_thread *history) {
    STAILQ_CONCAT(&history->unwritten, &history->queued);
    history->write_due = false;
    if (STAILQ_EMPTY(&history->unwritten))
        return;
    const int64_t retention = history->retention, change_id = history->added_change_id;
    pthread_mutex_unlock(&history->thread.lock);
    const int result = history_file_add(&history->file, &history->unwritten, retention);
    const int32_t removed = result == -EIO ? 0 : entries_free(&history->unwritten);
    pthread_mutex_lock(&history->thread.lock);
    history->backlog -= removed;
    if (result != -EIO)
        history->written_change_id = change_id;
    publish_write_error(history);
}

// Answers the query from the history file, with the lock released meanwhile.
static void query_run(struct history_thread *history, struct pending_query *pending) {
    pthread_mutex_unlock(&history->thread.lock);
    char *answer = NULL;
    history_file_query(&history->file, &pending->query, &answer);
    pthread_mutex_lock(&history->thread.lock);
    pending->answer = answer;
    TEXT_SET(pending->error, history->file.error);
    pending->done = true;
    disk_thread_notify_loop(&history->thread);
}

static struct pending_query *find_unanswered_query(const struct history_thread *history) {
    struct pending_query *pending = STAILQ_FIRST(&history->queries);
    while (pending && pending->done)
        pending = STAILQ_NEXT(pending, link);
    return pending && pending->change_id <= history->added_change_id ? pending : NULL;
}

static void wait_unlocked(struct history_thread *history) {
    pthread_mutex_unlock(&history->thread.lock);
    disk_thread_wait(&history->thread, -1, -1);
    pthread_mutex_lock(&history->thread.lock);
}

static void *thread_main(void *context) {
    struct history_thread *history = context;
    pthread_mutex_lock(&history->thread.lock);
    while (!history->thread.stopping) {
        struct pending_query *pending = find_unanswered_query(history);
        if (!pending && !history->write_due)
            wait_unlocked(history);
        // Write before reading, so that the answer includes every entry that was queued before the
        // query.
        if (history->write_due && !history->thread.stopping)
            write_queued_entries(history);
        if (pending && !history->thread.stopping)
            query_run(history, pending);
    }
    write_queued_entries(history);
    pthread_mutex_unlock(&history->thread.lock);
    return NULL;
}

static struct pending_query *pop_answered_query(struct history_thread *history) {
    pthread_mutex_lock(&history->thread.lock);
    struct pending_query *pending = STAILQ_FIRST(&history->queries);
    if (pending && pending->done) {
        STAILQ_REMOVE_HEAD(&history->queries, link);
        history->query_count--;
    } else {
        pending = NULL;
    }
    pthread_mutex_unlock(&history->thread.lock);
    return pending;
}

static void set_problem(struct history_thread *history, const char *problem) {
    if (strcmp(problem, history->problem) == 0)
        return;
    TEXT_SET(history->problem, problem);
    if (problem[0])
        log_warning("%s", problem);
    else
        log_info("the history is being written again");
    history->on_problem(history->context, problem);
}

// Sends the answers that are ready, and reports any write error.
static void on_notified(void *context) {
    struct history_thread *history = context;
    for (struct pending_query *pending; (pending = pop_answered_query(history)); free(pending)) {
        if (pending->answer)
            http_reply_json_text(pending->request, pending->answer);
        else
            http_reply_error(pending->request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", pending->error);
    }
    char problem[MESSAGE_SIZE];
    pthread_mutex_lock(&history->thread.lock);
    TEXT_SET(problem, history->write_error);
    pthread_mutex_unlock(&history->thread.lock);
    set_problem(history, problem);
}

static void history_thread_release(struct history_thread *history) {
    entries_free(&history->queued);
    entries_free(&history->unwritten);
    free(history);
}

int history_thread_new(sd_event *loop, const struct settings *settings,
                       history_problem_handler *on_problem, void *context,
                       struct history_thread **history) {
    struct history_thread *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return -ENOMEM;
    *fresh = (struct history_thread){
        .queued = STAILQ_HEAD_INITIALIZER(fresh->queued),
        .unwritten = STAILQ_HEAD_INITIALIZER(fresh->unwritten),
        .queries = STAILQ_HEAD_INITIALIZER(fresh->queries),
        .retention = settings->history,
        .on_problem = on_problem,
        .context = context,
    };
    int result = history_file_init(&fresh->file, settings->state_dir);
    if (result >= 0)
        result = disk_thread_start(&fresh->thread, loop, thread_main, on_notified, fresh);
    if (result < 0)
        history_thread_release(fresh);
    else
        *history = fresh;
    return result;
}

void history_thread_free(struct history_thread *history) {
    if (!history)
        return;
    const bool stopped = disk_thread_stop(&history->thread);
    // Only this thread adds to or removes from the list of queries, so no lock is needed here.
    for (struct pending_query *pending = STAILQ_FIRST(&history->queries), *next; pending;
         pending = next) {
        next = STAILQ_NEXT(pending, link);
        http_reply_error(pending->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                         "gpuvetd is stopping: ask again when it is back");
        if (stopped) {
            free(pending->answer);
            free(pending);
        }
    }
    if (stopped)
        history_thread_release(history);
    else
        log_warning(
            "the disk is not answering, so the latest rounds may be missing from the history");
}

void history_thread_set_retention(struct history_thread *history, int64_t retention) {
    pthread_mutex_lock(&history->thread.lock);
    history->retention = retention;
    pthread_mutex_unlock(&history->thread.lock);
}

void history_thread_add(struct history_thread *history, struct history_entry *entry) {
    struct history_entry *copy = malloc(sizeof *copy);
    pthread_mutex_lock(&history->thread.lock);
    const bool room = copy && history->backlog < backlog_limits[entry->kind];
    if (room) {
        *copy = *entry;
        STAILQ_INSERT_TAIL(&history->queued, copy, link);
        history->backlog++;
    }
    history->dropped |= !room;
    history->write_due = true;
    pthread_mutex_unlock(&history->thread.lock);
    disk_thread_wake(&history->thread);
    if (room)
        return;
    history_entry_release(entry);
    free(copy);
    if (!history->problem[0])
        set_problem(history, "the history is losing rounds: check the disk under daemon.state_dir");
}

int64_t history_thread_sync_changes(struct history_thread *history, int64_t ready_id) {
    pthread_mutex_lock(&history->thread.lock);
    if (history->added_change_id < ready_id && history->query_count > 0)
        disk_thread_wake(&history->thread);
    history->added_change_id = ready_id;
    const int64_t written_id = history->backlog == 0 ? ready_id : history->written_change_id;
    pthread_mutex_unlock(&history->thread.lock);
    return written_id;
}

void history_thread_query(struct history_thread *history, const struct history_query *query,
                          int64_t change_id, struct http_request *request) {
    const bool room = history->query_count < (query->remote ? MAX_TCP_QUERIES : MAX_QUERIES);
    struct pending_query *pending = room ? malloc(sizeof *pending) : NULL;
    if (!pending) {
        http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                         "too many history queries are waiting: try again in a moment");
        return;
    }
    *pending = (struct pending_query){.query = *query, .request = request, .change_id = change_id};
    pthread_mutex_lock(&history->thread.lock);
    STAILQ_INSERT_TAIL(&history->queries, pending, link);
    history->query_count++;
    pthread_mutex_unlock(&history->thread.lock);
    disk_thread_wake(&history->thread);
}
