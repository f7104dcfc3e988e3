#include "daemon/job_tally.h"

#include <string.h>

#include "monitor/json_build.h"

// The sum of consecutive reports from jobs that checked one GPU. Times are monotonic unless noted.
struct stretch {
    int64_t began; // when the first report arrived
    int64_t checks, wrong;
    int64_t last_pass; // on the wall clock
    struct gpu_users users;
    struct job_report last_wrong;
};

struct job_tally {
    struct job_tally *next;
    struct gpu_identity gpu;
    // The reports being summed now. `checks` is 0 if none has come since the last sum was ended.
    struct stretch current;
    int64_t split_at, written_at;
    bool is_written;
};

// Returns the GPU's tally of job reports, adding one if there is none. Returns NULL if out of
// memory.
static struct job_tally *tally_find(struct daemon *daemon, const struct gpu_identity *gpu) {
    struct job_tally **link = &daemon->job_tallies;
    while (*link && (strcmp((*link)->gpu.id, gpu->id) || strcmp((*link)->gpu.uuid, gpu->uuid)))
        link = &(*link)->next;
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct job_tally){.gpu = *gpu, .is_written = true};
    return *link;
}

static void stretch_add(struct stretch *stretch, const struct received_report *received) {
    const struct job_report *report = &received->report;
    if (stretch->checks == 0)
        *stretch = (struct stretch){.began = received->at.steady, .last_pass = UNKNOWN};
    stretch->checks += report->checks;
    gpu_users_add(&stretch->users, received->user);
    if (report->result == JOB_PASS)
        stretch->last_pass = received->at.wall;
    if (report->result == JOB_WRONG) {
        stretch->wrong++;
        stretch->last_wrong = *report;
    }
}

static json_t *stretch_to_json(const struct stretch *stretch) {
    const struct job_report *wrong = &stretch->last_wrong;
    json_t *evidence = json_null();
    if (stretch->wrong > 0)
        evidence = json_merged(
            record_to_json(&evidence_record, &wrong->evidence),
            json_pack("{ss sI}", "probe", wrong->probe, "seed", (json_int_t)wrong->seed));
    // clang-format off
    return json_pack("{sI sI so so so}",
        "total", (json_int_t)stretch->checks,
        "wrong", (json_int_t)stretch->wrong,
        "last_pass", time_to_json(stretch->last_pass),
        "users", gpu_users_to_json(&stretch->users),
        "evidence", evidence);
    // clang-format on
}

static void stretch_write(struct daemon *daemon, const struct gpu_identity *gpu,
                          const struct stretch *stretch) {
    const struct moment now = daemon_now(daemon);
    struct history_entry entry = {.kind = ENTRY_JOB_CHECKS,
                                  .now = now,
                                  .age = now.steady - stretch->began,
                                  .gpu = *gpu,
                                  .json = stretch_to_json(stretch)};
    history_thread_add(daemon->history, &entry);
}

static void tally_write(struct daemon *daemon, struct job_tally *tally) {
    if (tally->is_written)
        return;
    stretch_write(daemon, &tally->gpu, &tally->current);
    tally->written_at = daemon_now(daemon).steady;
    tally->is_written = true;
}

static void tally_end_stretch(struct daemon *daemon, struct job_tally *tally) {
    tally_write(daemon, tally);
    tally->current.checks = 0;
}

void job_tally_add(struct daemon *daemon, const struct gpu *gpu,
                   const struct received_report *received) {
    struct job_tally *tally = tally_find(daemon, &gpu->identity);
    if (!tally)
        return;
    // A delayed report may be from a job that has since released the GPU. Write it separately, so
    // that it is not counted for the next job.
    if (received->at.steady < tally->split_at) {
        struct stretch earlier = {0};
        stretch_add(&earlier, received);
        stretch_write(daemon, &tally->gpu, &earlier);
        return;
    }
    if (received->at.steady - tally->current.began >= DAY)
        tally_end_stretch(daemon, tally);
    const bool is_first = tally->current.checks == 0;
    stretch_add(&tally->current, received);
    tally->is_written = false;
    if (is_first || received->report.result == JOB_WRONG)
        tally_write(daemon, tally);
}

void job_tally_split(struct daemon *daemon, const struct gpu *gpu) {
    struct job_tally *tally = tally_find(daemon, &gpu->identity);
    if (!tally)
        return;
    tally_end_stretch(daemon, tally);
    tally->split_at = daemon_now(daemon).steady;
}

void job_tally_write(struct daemon *daemon, int64_t interval) {
    for (struct job_tally *tally = daemon->job_tallies; tally; tally = tally->next)
        if (daemon_now(daemon).steady - tally->written_at >= interval)
            tally_write(daemon, tally);
}

void job_tally_stop(struct daemon *daemon) {
    job_tally_write(daemon, 0);
    while (daemon->job_tallies) {
        struct job_tally *tally = daemon->job_tallies;
        daemon->job_tallies = tally->next;
        free(tally);
    }
}
