#include "monitor/workers/process_end.h"

#include <signal.h>
#include <string.h>

void process_end_add_last_line(struct process_end *end, const char *last_line) {
    if (*last_line)
        TEXT_APPEND(end->message, ": %s", last_line);
}

struct process_end process_end_by_exit(int status, const char *last_line) {
    struct process_end end = {.ending = ENDING_DONE,
                              .message = "exited before its reply was complete"};
    if (status != 0) {
        end.ending = ENDING_CRASHED;
        TEXT_FORMAT(end.message, "exited with status %d", status);
    }
    process_end_add_last_line(&end, last_line);
    return end;
}

// Whether the signal comes from outside the worker: from an operator, a service manager, a resource
// limit or the OOM killer. No GPU fault raises these.
static bool is_external_signal(int number) {
    static const int signals[] = {SIGKILL, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (number == signals[i])
            return true;
    return false;
}

struct process_end process_end_by_signal(int number, const char *last_line) {
    // A GPU runtime aborts when the host refuses it memory, as under a job's limit on address
    // space.
    const bool out_of_memory = number == SIGABRT && (strstr(last_line, "std::bad_alloc") ||
                                                     strstr(last_line, "Cannot allocate memory"));
    struct process_end end = {
        .ending = is_external_signal(number) || out_of_memory ? ENDING_HOST_ERROR : ENDING_CRASHED};
    TEXT_FORMAT(end.message, "was killed by SIG%s", sigabbrev_np(number) ?: "RT");
    process_end_add_last_line(&end, last_line);
    if (out_of_memory || number == SIGKILL)
        TEXT_APPEND(end.message, "; the host may be short of memory");
    return end;
}
