// How a child process ended.
#pragma once

#include "common/protocol.h"

struct process_end {
    // ENDING_DONE for exit status 0; otherwise HUNG, CRASHED, HOST_ERROR, or YIELDED if we
    // cancelled it.
    enum ending ending;
    bool garbled;  // its output was not valid messages in a valid order
    bool stuck;    // it is still there, long after SIGKILL
    int64_t stall; // the longest time for which this process was itself not running meanwhile
    char message[MESSAGE_SIZE]; // continues "the worker ...": "was killed by SIGSEGV"
};

// `last_line` is the last that the process wrote to standard error, or empty.
struct process_end process_end_by_exit(int status, const char *last_line);
struct process_end process_end_by_signal(int number, const char *last_line);
void process_end_add_last_line(struct process_end *end, const char *last_line);
